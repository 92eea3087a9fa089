// A Monte Carlo answer, or a running job's estimate, as a row for each output.
#pragma once

#include "clients/c/report.h"

typedef struct {
    kiln_estimate *items;
    size_t count;
    json_t *json; // in which their strings lie
} Estimates;

// Leaves none. They may be all zeros before.
void estimates_clear(Estimates *estimates);

// `json` may be NULL, for none.
bool estimates_read(Estimates *estimates, json_t *json, ErrorReport *report);
