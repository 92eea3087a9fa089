#pragma once

// The distribution of a random array's values.
typedef enum {
    RANDOM_UNIFORM, // in [0, 1), as float32 or float64
    RANDOM_NORMAL,  // standard normal, as float32 or float64
    RANDOM_POISSON, // as int64
} RandomArrayKind;
