// The kinds of job. Each has a folder here with NAME_job for the front, NAME_on_cpu and
// NAME_on_cuda.
#pragma once

#define JOB_KINDS(X) X(matmul) X(filter) X(montecarlo) X(faults)

#define JOB_KIND_ID(name) JOB_##name,
enum { JOB_KINDS(JOB_KIND_ID) JOB_KIND_COUNT };
