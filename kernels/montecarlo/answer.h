// A Monte Carlo job's answer. Each function returns NULL when memory is short.
#pragma once

#include "kernels/montecarlo/course.h"

extern const char *const method_names[]; // ends in NULL

// Before the end it is the estimate so far, which may be that of a trial.
bool has_estimate(const Course *course);
json_t *course_answer(const Course *course);
json_t *history_entry(const Course *course);

// From 0 to 1.
double course_progress(const Course *course);
