// A command's options and operands.
#pragma once

#include "clients/cli/cli.h"

extern const Option common_options[];

// `argv` starts with the command's name.
bool arguments_read(Cli *cli, int argc, char **argv);

// The option's value, which is "true" for one that takes none; or NULL.
const char *argument(const Cli *cli, const char *name);

// False unless it is given, and a number.
bool number_argument(const Cli *cli, const char *name, double *number);

// Leaves `count` as it is unless the option is given.
bool count_argument(Cli *cli, const char *name, uint64_t least, uint64_t most, uint64_t *count);

// A client for the server that the options or the environment name.
kiln_client *open_client(const Cli *cli);
