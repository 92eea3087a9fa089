// Writes a job's output array to the file named by -o, or else to standard output.
#pragma once

#include "clients/cli/cli.h"

#define OUTPUT_OPTION                                                                              \
    {                                                                                              \
        "output", "FILE", "where to write; its extension picks the format", VALUE_TEXT,            \
            .letter = 'o'                                                                          \
    }

// Checks that the output can be written, before any work is done. Returns the format to request
// from the server, or NULL after reporting an error.
const char *output_format(CliState *cli);

// Writes a command's output to the file named by -o, or else to standard output. A regular file is
// replaced atomically.
bool output_write(CliState *cli, StringView contents);
