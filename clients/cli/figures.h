// Numbers for people.
#pragma once

#include <stddef.h>

typedef struct {
    char text[80];
} Figures;

// As in "3.14143 ± 0.00018": two digits of the error, and the mean to the same place.
Figures rounded_estimate(double mean, double error);

// As in "1.5 GiB".
Figures rounded_bytes(double bytes);
