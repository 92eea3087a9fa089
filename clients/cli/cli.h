// `kiln`: its commands, and one run of one of them.
#pragma once

#include <kiln.h>
#include <signal.h>

#include "base/error.h"
#include "base/text.h"

typedef enum {
    STATUS_FAILED = 1, // the server refused the job, or it failed
    STATUS_USAGE,      // the command line or a local file is at fault
    STATUS_AWAY,       // no server could take it; it may work later
} Status;

typedef enum {
    VALUE_NONE,
    VALUE_FLAG, // --name, or --name=false
    VALUE_TEXT,
    VALUE_ARRAY, // a file, JSON, or @NAME
    VALUE_JSON,  // JSON, or a file of it
} ValueKind;

// A table of them ends in one without a name.
typedef struct {
    const char *name, *placeholder, *help;
    ValueKind kind;
    const char *field; // of the job, where it stands for one
    char letter;
    bool repeats;
} Option;

typedef struct {
    const Option *option;
    const char *value;
} Given;

typedef struct Cli Cli;

typedef struct {
    const char *name, *operands, *summary, *notes;
    int least_operands, most_operands;
    const Option *options, *fields;
    bool (*run)(Cli *cli);
} Command;

struct Cli {
    const Command *command;
    Given *given;
    size_t given_count;
    char **operands;
    int operand_count;
    kiln_client *client;
    Text formula; // for an error to point into
    Status status;
};

extern const Command matmul_command, filter_command, montecarlo_command, status_command,
    jobs_command, cancel_command, ls_command, put_command, get_command, rm_command, check_command;

// The build makes these from the daemon's own descriptions of the jobs.
extern const Option matmul_options[], filter_options[], montecarlo_options[];

// The signal that asked the program to stop; or 0.
extern volatile sig_atomic_t stop_signal;
