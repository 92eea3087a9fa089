// The option --shards, which runs one estimate as several independent jobs, each on its own
// connection.
#pragma once

#include "clients/cli/inputs.h"

// Runs the shards. Returns the merged answer as JSON text for the caller to free, or NULL after
// reporting an error.
char *run_shards(CliState *cli, const CliJobInputs *inputs);
