// --set NAME=VALUE
#pragma once

#include "clients/cli/inputs.h"

// Returns the JSON of all constants, those of --constants too, for the caller to free; or NULL.
char *gather_constants(Cli *cli, const Inputs *inputs);
