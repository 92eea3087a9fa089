// Defaults and bounds of the API on which a client must agree with the daemon.
#pragma once

#define DEFAULT_TIMEOUT 600 // seconds
#define DEFAULT_SAMPLES 1000000
#define LARGEST_SEED 9007199254740991 // the last whole number that JSON's doubles all hold
#define FRESH_SEEDS 1000000000000000  // a seed that is drawn lies below this
