// Parses a Monte Carlo response, or a running job's partial estimate, into a kiln_estimate for each
// output.
#pragma once

#include "clients/c/report.h"

// The estimates of a Monte Carlo job, one for each output of its formula.
typedef struct {
    kiln_estimate *items;
    size_t count;
    json_t *json; // the parsed response, which owns the estimates' strings
} EstimateList;

// Frees the estimates and leaves the list empty. A zeroed struct is valid input.
void estimates_clear(EstimateList *estimates);

// Replaces the list's Monte Carlo estimates with those in `json`. A NULL `json` gives an empty
// list.
bool estimates_read(EstimateList *estimates, json_t *json, ClientErrorStorage *report);
