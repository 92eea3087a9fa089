// The messages between the front and a worker. They first check that they come from one build, so a
// message is a plain struct in one packet of a SOCK_SEQPACKET socket. Arrays travel through the
// arena (shared memory).
#pragma once

#include "protocol/ipc/arena.h"

// The file descriptors on which a worker inherits its socket and the arena.
enum { WORKER_SOCKET = 3, WORKER_ARENA = 4 };

enum { WORKER_TASKS = 4 };   // the most tasks that a worker holds at once
enum { MAX_FORGOTTEN = 64 }; // the most serial numbers that one COMMAND_FORGET message carries

// Where a job runs. BACKEND_AUTO leaves the choice to the daemon.
typedef enum { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU, BACKEND_COUNT } ComputeBackend;

// The parts of a job's time that are measured and reported separately.
typedef enum {
    PHASE_DECODE,
    PHASE_QUEUE,
    PHASE_COMPILE,
    PHASE_UPLOAD,
    PHASE_COMPUTE,
    PHASE_DOWNLOAD,
    PHASE_COUNT
} JobTimingPhase;

extern const char *const backend_names[BACKEND_COUNT + 1]; // every backend's name, then NULL
extern const char *const phase_names[PHASE_COUNT];

// A command to run a graph's next nodes or slices: a few milliseconds of work, where possible.
typedef struct {
    uint64_t id, job;
    SharedMemoryRegion
        graph;  // the region of shared memory that holds the job's ComputeGraph (graph/graph.h)
    bool first; // the graph starts with this task; any other task goes on from the graph's cursor
    // The job is this one graph, and has one task in flight at a time. So the worker may keep the
    // job's state for its next task.
    bool may_keep_state;
    bool is_urgent; // the task goes ahead of the others that wait in a GPU's worker
    bool
        has_sequel; // the driver expects to make another graph as soon as it has this one's results
    double cost_before; // the sum of `cost_spent` over the graph's earlier tasks
    double deadline;    // the job's deadline, as a clock_seconds time
    double time_limit;  // seconds after which a slice of unknown cost must give up
} WorkerTask;

typedef enum {
    COMMAND_RUN, // the worker must run `task`, and answer with a TaskReport
    // `job` ended while the worker kept its state, so the worker must free that state.
    COMMAND_RELEASE,
    // The worker must forget the freed arena segments or kept arrays that `serials` lists.
    COMMAND_FORGET,
} WorkerCommandType;

// A message from the front to a worker.
typedef struct {
    WorkerCommandType type;
    bool is_idle; // for COMMAND_FORGET: jobs like those that used the segments have stopped coming
    union {
        WorkerTask task;
        uint64_t job;
        // The serial numbers of freed segments or kept arrays; unused entries are 0.
        uint64_t serials[MAX_FORGOTTEN];
    };
} WorkerCommand;

// A worker's first message: the KILN_BUILD_ID of its program. This struct must never change.
typedef struct {
    char id[64];
} WorkerBuild;

// The environment variable in which a worker gets the front's KILN_BUILD_ID.
#define FRONT_BUILD_VARIABLE "KILN_FRONT_BUILD"
#define OTHER_BUILD_FORMAT                                                                         \
    "%s is from another build (%s) than the running kilnd (%s), as in the middle of an upgrade. "  \
    "Restart kilnd."

// How many times slower a GPU is than the H100 for which nodes are priced, at most work and at
// float64 arithmetic. Both follow from the GPU's model alone. They are 0 for the CPU.
typedef struct {
    int general, float64;
} GpuSlowdown;

// A worker's second message, once it has run a real kernel or found that it cannot.
typedef struct {
    char device[96];
    int device_count;
    GpuSlowdown slowdown;
    Error error;
} WorkerStartupReport;

// The caches in a GPU worker whose hits and misses a task reports.
typedef enum { CACHE_DEVICE_POOL, CACHE_KERNELS, CACHE_COUNT } WorkerCacheKind;
typedef enum { LOOKUP_NONE, LOOKUP_HIT, LOOKUP_MISS, LOOKUP_COUNT } CacheLookupResult;

// The usage of a GPU's memory pool, in bytes. A CPU worker reports zeros.
typedef struct {
    uint64_t used, reserved, limit;
    uint64_t releases; // how many jobs have given their memory back to the pool
} GpuMemoryUsage;

// A worker's reply to a task: its timings, its cache lookups, and any error.
typedef struct {
    uint64_t task; // the task's id; 0 in a report that only updates the GPU's memory usage
    CacheLookupResult lookups[CACHE_COUNT];
    GpuMemoryUsage memory;
    // The task must be sent again: its kernel is still compiling, or other jobs hold the GPU
    // memory.
    bool postponed;
    // If other jobs hold the memory: the count of `releases` from which a retry may succeed.
    uint64_t awaited_releases;
    bool is_finished; // the graph has run to its end, and its outputs are in shared memory
    // The worker keeps the job's state, so it must get the job's next task or a COMMAND_RELEASE.
    bool keeps_job;
    double progress;   // the share of the graph's work that is done, from 0 to 1
    double cost_spent; // the cost of what the task ran, in slices; above 0 unless `is_finished`
    double seconds[PHASE_COUNT];
    Error error;
} TaskReport;

// Returns false, with errno set, unless the whole message was sent.
bool message_send(int socket, const void *message, size_t size);

// Returns false unless a message of exactly `size` bytes arrived. If `wait` is false and no message
// is there yet, errno is EAGAIN.
bool message_receive(int socket, void *message, size_t size, bool wait);
