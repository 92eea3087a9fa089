// Kiln's own programs: where they lie, and how they end.
#pragma once

#include <limits.h>
#include <stdbool.h>

// Finds a program beside the running one (the build tree, libexec) or in the installed libexec.
bool process_find(const char *program, char path[PATH_MAX]);

// How many cores this process may use.
int process_cores(void);

// Waking a thread takes as long as a small job. So for this long after one, a thread looks for what
// comes next without sleeping. It is 0 unless there are cores to spare.
double process_alert_seconds(void);

// The usual soft limit of 1024 is for programs that use select().
void process_allow_many_files(void);

// Asks the kernel to kill this process when the thread that started it ends.
bool process_die_with_parent(void);
