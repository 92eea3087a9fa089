// Prints --help, from which the build also generates the manual page.
#pragma once

#include "clients/cli/cli.h"

// Prints the help for `kiln` as a whole. `commands` ends with NULL.
void print_overview(const CliSubcommand *const *commands, bool with_all_options);
void print_command_help(const CliSubcommand *command);
