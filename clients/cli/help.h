// The text of --help, from which the build also makes the manual page.
#pragma once

#include "clients/cli/cli.h"

// `commands` ends in NULL.
void print_overview(const Command *const *commands, bool with_all_options);
void print_command_help(const Command *command);
