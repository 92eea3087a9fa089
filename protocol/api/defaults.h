// Defaults and bounds of the API on which a client must agree with the daemon.
#pragma once

#define DEFAULT_TIMEOUT 600 // a job's default time limit, in seconds
#define DEFAULT_SAMPLES 1000000
#define MAX_SEED 9007199254740991 // 2^53 - 1, the largest integer that JSON carries exactly
// A randomly chosen seed is less than RANDOM_SEED_LIMIT.
#define RANDOM_SEED_LIMIT 1000000000000000
