#include "protocol/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/process.h"

enum { LIFELINE = 3, LOADER_FAILED = 127 };

void set_death_error(Error *error, const char *who, int exit_status, int signal) {
    if (!signal) {
        error_set(error, ERROR_WORKER_CRASHED, "%s exited with status %d.%s", who, exit_status,
                  exit_status == LOADER_FAILED ? " A library is missing: the daemon's log names it."
                                               : "");
        return;
    }
    const char *name = sigabbrev_np(signal);
    error_set(error, ERROR_WORKER_CRASHED, "%s died of signal %d (%s).", who, signal,
              strsignal(signal));
    snprintf(error->signal, sizeof error->signal, "SIG%s", name ? name : "RT");
}

static char *read_whole(int file, size_t *size) {
    struct stat status;
    if (fstat(file, &status) < 0)
        return NULL;
    *size = (size_t)status.st_size;
    AUTO_FREE char *bytes = calloc(*size + 1, 1);
    return bytes && pread(file, bytes, *size, 0) == (ssize_t)*size ? take_pointer(&bytes) : NULL;
}

static int spawn(char *const *arguments, int input, int output, int lifeline, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    if (!(failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO)) &&
        !(failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)) &&
        !(failure = posix_spawn_file_actions_adddup2(&actions, lifeline, LIFELINE)))
        failure = posix_spawn(pid, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool refuse_start(const char *program, int cause, Error *error) {
    return fail(error, ERROR_BACKEND_UNAVAILABLE, "Cannot start %s: %s.", program, strerror(cause));
}

// The helper holds one end of a pipe, so its end can be waited for with a time limit.
static bool run_to_end(const char *program, const char *argument, int input, int output,
                       int seconds, int *status, Error *error) {
    char path[PATH_MAX];
    int ends[2];
    if (!process_find(program, path) || pipe2(ends, O_CLOEXEC) < 0)
        return refuse_start(program, errno, error);
    AUTO_CLOSE int watched = ends[0];
    pid_t pid = 0;
    int failure = spawn((char *[]){path, (char *)argument, NULL}, input, output, ends[1], &pid);
    close(ends[1]);
    if (failure)
        return refuse_start(program, failure, error);
    bool in_time = TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = watched}, 1, seconds * 1000)) > 0;
    if (!in_time)
        kill(pid, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) < 0)
        return refuse_start(program, errno, error);
    return in_time || fail(error, ERROR_TIMEOUT, "%s took over %d s.", program, seconds);
}

void *helper_run(const char *program, const char *argument, Text input, int seconds, size_t *size,
                 Error *error) {
    AUTO_CLOSE int in = memfd_create("input", MFD_CLOEXEC),
                   out = memfd_create("output", MFD_CLOEXEC);
    if (in < 0 || out < 0 || write(in, input.data, input.size) != (ssize_t)input.size)
        return (void)refuse_start(program, errno, error), NULL;
    int status;
    if (!run_to_end(program, argument, in, out, seconds, &status, error))
        return NULL;
    AUTO_FREE char *result = read_whole(out, size);
    if (!result)
        (void)fail_no_memory(error);
    else if (status == 0)
        return take_pointer(&result);
    else if (WIFEXITED(status) && WEXITSTATUS(status) == HELPER_FAILED && *size == sizeof *error)
        memcpy(error, result, sizeof *error);
    else
        set_death_error(error, program, WEXITSTATUS(status),
                        WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    return NULL;
}

int helper_main(const char *argument, size_t memory_limit, HelperWork *work) {
#ifdef __SANITIZE_ADDRESS__
    memory_limit = RLIM_INFINITY; // its shadow memory counts as data
#endif
    Text input;
    AUTO_FREE char *bytes = read_whole(STDIN_FILENO, &input.size);
    input.data = bytes;
    if (!argument || !bytes || !process_die_with_parent())
        return EXIT_FAILURE;
    (void)setrlimit(RLIMIT_DATA,
                    &(struct rlimit){memory_limit, memory_limit}); // fails if already lower
    Error error;
    bool done = work(argument, input, stdout, &error);
    if (!done)
        fwrite(&error, sizeof error, 1, stdout);
    return fflush(stdout) || ferror(stdout) ? EXIT_FAILURE : done ? EXIT_SUCCESS : HELPER_FAILED;
}
