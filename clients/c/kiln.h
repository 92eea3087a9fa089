/* libkiln: matrix products, filters and Monte Carlo estimates on a Kiln server.
 *
 *     kiln_client *kiln = kiln_open(NULL, NULL);
 *     kiln_array a = kiln_matrix(KILN_FLOAT32, m, k, my_a), b = ..., c = ...;
 *     if (!kiln_matmul(kiln, &a, &b, &c))
 *         puts(kiln_last_error(kiln)->detail);
 *     kiln_close(kiln);
 *
 * Errors. A call that fails returns false or NULL, and kiln_last_error says why. A NULL handle,
 * which means that memory was short, may be passed on: the next call fails. The library never
 * prints, exits or raises a signal.
 *
 * Threads. A client and its jobs serve one thread at a time, so give each thread its own. Only
 * kiln_interrupt may be called while another call on the client runs.
 *
 * Ownership. Strings and kiln_array structs that you pass are copied, but the values that an array
 * points to are not: they must last until they have been sent or received. What the library returns
 * is its own, to be read through the pointer. It lasts until the next call that sends a request
 * with the same client, or, if it came from a job, with the same job.
 *
 * Later versions may add members to the end of any struct. */
#ifndef KILN_H
#define KILN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Clients ---- */

typedef struct kiln_client kiln_client;

/* `server` is a URL or unix:PATH. For NULL it is $KILN_SERVER, or else http://127.0.0.1:5456, and
 * `token` is $KILN_TOKEN. $KILN_CA_FILE names the certificates to trust for https, in place of the
 * system's. The first request connects, through no proxy, and the connection is kept. */
kiln_client *kiln_open(const char *server, const char *token);

/* Free its jobs first. */
void kiln_close(kiln_client *client);

/* How often to try again after a `retryable` error, each time after its Retry-After. Default 10. */
void kiln_set_retries(kiln_client *client, unsigned retries);

/* The longest that the server may be silent, as it is while it runs a job. By default 0, no limit.
 */
void kiln_set_timeout(kiln_client *client, double seconds);

/* Makes the client's present request, or else its next, fail with `cancelled`. A job that was being
 * run or waited for is cancelled on the server; one that was just being submitted may have been
 * accepted. Safe in any thread, and in a signal handler. */
void kiln_interrupt(kiln_client *client);

/* ---- Errors. A string that the report lacks is empty, never NULL. ---- */

typedef struct {
    int code;                   /* 700 */
    const char *name, *message; /* cudaErrorIllegalAddress, and CUDA's own words */
    const char *library, *call, *phase, *kernel, *recovery;
    int device;
    bool sticky;
} kiln_cuda_error;

typedef struct {
    /* One of the server's codes, or of the library's: unreachable, connection_lost, bad_answer,
     * invalid_argument, no_memory, and with status 0 also timeout and cancelled. */
    const char *code;
    const char *detail; /* for people: what was wrong, and what would be right */
    const char *field, *job;
    int status; /* HTTP's; 0 for the library's own errors */
    bool retryable;
    int line, column;            /* counted from 1, or 0 */
    const kiln_cuda_error *cuda; /* NULL where CUDA had no part in it */
    const char *json;            /* the whole report */
} kiln_error;

/* Of the last request. Never NULL; after a success its `code` is empty. */
const kiln_error *kiln_last_error(const kiln_client *client);

/* ---- Arrays ---- */

typedef enum {
    KILN_BOOL,
    KILN_UINT8,
    KILN_INT8,
    KILN_UINT16,
    KILN_INT16,
    KILN_UINT32,
    KILN_INT32,
    KILN_UINT64,
    KILN_INT64,
    KILN_FLOAT16,
    KILN_BFLOAT16,
    KILN_FLOAT32,
    KILN_FLOAT64
} kiln_dtype;

enum { KILN_MAX_RANK = 8 };

/* Make one with the functions below. */
typedef struct {
    size_t struct_size;
    kiln_dtype dtype;
    int rank;
    size_t shape[KILN_MAX_RANK];
    void *data;       /* row-major; only read, unless the array receives an output */
    const char *kept; /* its name, if it is on the server instead */
    const void *file; /* its bytes, if it is a file instead */
    size_t file_size;
} kiln_array;

static inline kiln_array kiln_tensor(kiln_dtype dtype, int rank, const size_t *shape,
                                     const void *data) {
    kiln_array array;
    memset(&array, 0, sizeof array);
    array.struct_size = sizeof array;
    array.dtype = dtype;
    array.rank = rank;
    for (int axis = 0; axis < rank && axis < KILN_MAX_RANK; axis++)
        array.shape[axis] = shape[axis];
    memcpy(&array.data, &data, sizeof data); /* a cast would draw warnings */
    return array;
}

static inline kiln_array kiln_vector(kiln_dtype dtype, size_t length, const void *data) {
    return kiln_tensor(dtype, 1, &length, data);
}

static inline kiln_array kiln_matrix(kiln_dtype dtype, size_t rows, size_t columns,
                                     const void *data) {
    const size_t shape[2] = {rows, columns};
    return kiln_tensor(dtype, 2, shape, data);
}

/* An array that is kept on the server. */
static inline kiln_array kiln_kept(const char *name) {
    kiln_array array = kiln_vector(KILN_UINT8, 0, NULL);
    array.kept = name;
    return array;
}

/* The bytes of a file in any format that the server reads, such as .npy or PNG. */
static inline kiln_array kiln_file(const void *bytes, size_t size) {
    kiln_array array = kiln_vector(KILN_UINT8, 0, NULL);
    array.file = bytes;
    array.file_size = size;
    return array;
}

/* result = a @ b, computed in the result's type. A kiln_kept result is stored under its name. */
bool kiln_matmul(kiln_client *client, const kiln_array *a, const kiln_array *b,
                 const kiln_array *result);

/* ---- Jobs, with any of the fields of the HTTP reference ---- */

typedef struct kiln_job kiln_job;

/* `kind` is "matmul", "filter" or "montecarlo". */
kiln_job *kiln_job_new(kiln_client *client, const char *kind);

/* The handle of a job that was submitted earlier, perhaps by another program. */
kiln_job *kiln_job_find(kiln_client *client, const char *id);

/* A job that was submitted goes on. */
void kiln_job_free(kiln_job *job);

/* Each replaces what the field had, and NULL removes it. A mistake is reported when the job is
 * sent. Text is written as in a query: "gaussian", "1,2", "true", or JSON. */
void kiln_set_text(kiln_job *job, const char *field, const char *text);
void kiln_set_number(kiln_job *job, const char *field, double number);
void kiln_set_array(kiln_job *job, const char *field, const kiln_array *array);

/* One of a formula's constants. */
void kiln_set_constant(kiln_job *job, const char *name, double number);
void kiln_set_constant_list(kiln_job *job, const char *name, const double *numbers, size_t count);

/* Has an output ("result", or a gradient's "gx" and so on) written straight into the array, whose
 * type and shape must be the output's. If the connection is lost, it may be partly written. NULL
 * undoes this. */
void kiln_receive(kiln_job *job, const char *output, const kiln_array *array);

/* Sends the job and waits for its answer. It may be changed, and run again. */
bool kiln_run(kiln_job *job);

/* Sends the job, and returns once the server has accepted it. */
bool kiln_submit(kiln_job *job);

/* `done` runs from 0 to 1. It may call kiln_estimate_of; returning false cancels the job. */
typedef bool kiln_progress(const kiln_job *job, double done, void *context);

/* Waits for a submitted job, takes its answer or its error, and has the server forget it.
 * `progress` may be NULL, and is called about ten times a second. */
bool kiln_wait(kiln_job *job, kiln_progress *progress, void *context);

/* Cancels a submitted job, or has the server forget a finished one. */
bool kiln_cancel(kiln_job *job);

/* NULL until it is submitted. */
const char *kiln_job_id(const kiln_job *job);

/* An output of the last answer, or NULL. One that you gave no array for belongs to the job, and may
 * be an input of any other job. */
const kiln_array *kiln_output(const kiln_job *job, const char *name);

typedef struct {
    const char *name; /* its key, if the formula ends in a dict; else NULL */
    double mean, std_error;
    double low, high; /* the 95% interval; NaN while the job runs */
    uint64_t samples, seed;
    const char *warning; /* a reason to distrust it, or NULL */
} kiln_estimate;

/* A Monte Carlo job's estimates, counted from 0; NULL past the last. */
const kiln_estimate *kiln_estimate_of(const kiln_job *job, size_t output);

/* The answer of a job with a `format`, or the JSON of an estimate or a job with `store`. A NUL
 * follows it, and `size` may be NULL. */
const char *kiln_answer(const kiln_job *job, size_t *size);

/* ---- Kept arrays, and the server ---- */

/* `dtype` names a type to convert it to, or is NULL. */
bool kiln_put(kiln_client *client, const char *name, const kiln_array *array, const char *dtype);

/* Writes the values into `into` as kiln_receive does, or with NULL into the client's memory. */
const kiln_array *kiln_get(kiln_client *client, const char *name, const kiln_array *into);

/* The array as a file of a `format` such as "npy" or "png". */
const char *kiln_get_file(kiln_client *client, const char *name, const char *format, size_t *size);

bool kiln_remove(kiln_client *client, const char *name);

/* The JSON of /v1/status, /v1/arrays and /v1/jobs. */
const char *kiln_status(kiln_client *client);
const char *kiln_list_arrays(kiln_client *client);
const char *kiln_list_jobs(kiln_client *client);

#ifdef __cplusplus
}
#endif

#endif
