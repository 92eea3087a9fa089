// A bar on standard error, for a job that takes long enough to want one.
#pragma once

#include "clients/cli/cli.h"

#define PROGRESS_OPTION                                                                            \
    { "progress", "[=false]", "show a bar while a long job runs (on a terminal)", VALUE_FLAG }

typedef struct {
    bool is_wanted, is_shown;
    double start;
} Bar;

Bar bar_start(const Cli *cli);

// `estimate` may be NULL.
void bar_show(Bar *bar, double done, const kiln_estimate *estimate);
void bar_remove(Bar *bar);

// Runs the job, and reports its error.
bool run_with_bar(Cli *cli, kiln_job *job);
