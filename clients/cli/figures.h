// Numbers for people.
#pragma once

#include "base/text.h"

typedef struct {
    char text[80];
} Figures;

// False unless all of the text is one number.
bool read_figure(Text text, double *number);

// As in "3.14143 ± 0.00018": two digits of the error, and the mean to the same place.
Figures rounded_estimate(double mean, double error);

// As in "1.5 GiB".
Figures rounded_bytes(double bytes);
