// The parts of the scheduler that its own files share.
#pragma once

#include "daemon/front/scheduler/scheduler.h"

// With one task running and one waiting a long job leaves no gaps, but room for others.
enum { TASKS_OF_A_JOB_ON_A_WORKER = 2 };

#define REPLACED_NOTE " The worker was replaced; other jobs were not affected."

// turns.c

// Keeps every ready worker as busy as the jobs allow.
void give_out_tasks(Scheduler *scheduler);

// Tells whoever waits, with `error` unless that is NULL. The job may be gone afterwards.
void end_job(Scheduler *scheduler, Job *job, const Error *error);

void drop_assignment(Job *job, PendingTask *assignment);
void take_report(Worker *worker, const Report *report);

// recovery.c

void recover_from_death(Worker *worker);

// After a worker has come or gone: settles where `auto` jobs run, and ends those that cannot.
void review_backends(Scheduler *scheduler);

// Deadlines, callers who hung up, and silent workers.
void check_the_clock(Scheduler *scheduler);
bool end_if_overdue(Scheduler *scheduler, Job *job);
