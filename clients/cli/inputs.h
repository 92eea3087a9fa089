// A job's fields, from the command line and the files that it names.
#pragma once

#include "clients/cli/cli.h"

enum { MAX_INPUT_FIELDS = 48 };

typedef struct {
    struct Input {
        const char *field;
        kiln_array value; // a file's bytes, or a kept array; or
        const char *text;
        Text mapping;
    } items[MAX_INPUT_FIELDS];
    size_t count;
    bool has_read_stdin;
} Inputs;

void inputs_release(Inputs *inputs);

void add_text(Inputs *inputs, const char *field, const char *text);

// `path` may be - for standard input.
bool add_file(Cli *cli, Inputs *inputs, const char *field, const char *path);

// `operand` is a path, JSON, or @NAME.
bool add_array(Cli *cli, Inputs *inputs, const char *field, const char *operand);

// Every option that stands for a field.
bool add_options(Cli *cli, Inputs *inputs);

// The text or the file's bytes; empty if there is no such field.
Text input_text(const Inputs *inputs, const char *field);

// The inputs must outlast it.
kiln_job *job_from(kiln_client *client, const char *kind, const Inputs *inputs);

void release_job(kiln_job **job);
