// What the front and a worker say to each other. Both come from one build, so a message is a struct
// in one packet of a SOCK_SEQPACKET socket. Arrays travel through the arena.
#pragma once

#include "protocol/ipc/arena.h"

// Where a worker finds its ends of the socket and the arena.
enum { WORKER_SOCKET = 3, WORKER_ARENA = 4 };

enum { WORKER_TASKS = 4 };   // that a worker may hold at once
enum { MAX_FORGOTTEN = 64 }; // serials in one message

typedef enum { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU, BACKEND_COUNT } Backend;

typedef enum {
    PHASE_DECODE,
    PHASE_QUEUE,
    PHASE_COMPILE,
    PHASE_UPLOAD,
    PHASE_COMPUTE,
    PHASE_DOWNLOAD,
    PHASE_COUNT
} JobPhase;

extern const char *const backend_names[BACKEND_COUNT + 1]; // ends in NULL
extern const char *const phase_names[PHASE_COUNT];

// A command to run one slice of a graph: a few milliseconds of work, where that is possible.
typedef struct {
    uint64_t id, job;
    Region graph; // holds a Graph (graph/graph.h)
    size_t slice;
    bool first, last;  // the graph's buffers stay on the device from its first slice to its last
    double deadline;   // of the job, by clock_seconds
    double time_limit; // seconds after which a slice of unknown cost must give up
} Task;

typedef enum {
    COMMAND_RUN,     // run `task`, and answer with a TaskReport
    COMMAND_RELEASE, // `job` ended before its last slice
    COMMAND_FORGET,  // these segments, or the contents of kept ones, are gone
} CommandType;

typedef struct {
    CommandType type;
    union {
        Task task;
        uint64_t job;
        uint64_t serials[MAX_FORGOTTEN]; // 0 where unused
    };
} WorkerCommand;

// A worker's first message, once it has run a real kernel or found that it cannot.
typedef struct {
    char device[96];
    int device_count;
    Error error;
} WorkerGreeting;

// What a GPU's worker keeps warm, and so may find or miss.
typedef enum { CACHE_DEVICE_POOL, CACHE_KERNELS, CACHE_COUNT } WorkerCache;
typedef enum { LOOKUP_NONE, LOOKUP_HIT, LOOKUP_MISS, LOOKUP_COUNT } CacheLookup;

// Of a GPU's pool, in bytes. All are 0 on the CPU.
typedef struct {
    uint64_t used, reserved, limit;
} DeviceMemory;

typedef struct {
    uint64_t task; // 0 in a report that only brings `memory` up to date
    CacheLookup lookups[CACHE_COUNT];
    DeviceMemory memory;
    bool postponed; // its kernel is being compiled, or others hold the memory: send it again
    double seconds[PHASE_COUNT];
    Error error;
} TaskReport;

// False unless the whole message went; errno then says why.
bool message_send(int socket, const void *message, size_t size);

// False unless a message of just this size came. Then errno is EAGAIN if there is none yet.
bool message_receive(int socket, void *message, size_t size, bool wait);
