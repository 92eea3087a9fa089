// The option --set NAME=VALUE, which gives a Monte Carlo formula a constant.
#pragma once

#include "clients/cli/inputs.h"

// Merges --constants and every --set into one JSON object. Returns its text for the caller to free,
// or NULL.
char *gather_constants(CliState *cli, const CliJobInputs *inputs);
