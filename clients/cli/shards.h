// --shards: one estimate as several independent jobs, each on a connection of its own.
#pragma once

#include "clients/cli/inputs.h"

// Returns the JSON of the merged answer, for the caller to free; or NULL.
char *run_shards(Cli *cli, const Inputs *inputs);
