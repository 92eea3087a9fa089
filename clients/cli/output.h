// Where an array goes: to the file of -o, or else to standard output.
#pragma once

#include "clients/cli/cli.h"

#define OUTPUT_OPTION                                                                              \
    {                                                                                              \
        "output", "FILE", "where to write; its extension picks the format", VALUE_TEXT,            \
            .letter = 'o'                                                                          \
    }

// Checks, before any work is done, that it can be written. Returns the format to ask for, or NULL.
const char *output_format(Cli *cli);

// A file is replaced whole, or not at all.
bool output_write(Cli *cli, Text contents);
