// Defaults and bounds of the API on which a client must agree with the daemon.
#pragma once

#define DEFAULT_TIMEOUT 600 // seconds
#define DEFAULT_SAMPLES 1000000
#define MAX_SEED 9007199254740991 // 2^53 - 1, the largest integer that JSON carries exactly
#define RANDOM_SEED_LIMIT 1000000000000000 // a randomly chosen seed is less than this
