#include "protocol/ipc/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/process.h"
#include "base/size.h"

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

bool helper_read(int result, size_t start, size_t size, void *out, Error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(result, (char *)out + done, size - done, (off_t)(start + done));
        if (count <= 0)
            return fail(error, ERROR_WORKER_CRASHED, "A helper's result is cut short.");
        done += (size_t)count;
    }
    return true;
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

int helper_run(const char *program, const char *argument, Text head, Text rest, int seconds,
               size_t *size, Error *error) {
    AUTO_CLOSE int in = memfd_create("input", MFD_CLOEXEC),
                   out = memfd_create("output", MFD_CLOEXEC);
    if (in < 0 || out < 0 || !write_all(in, head) || !write_all(in, rest))
        return (void)refuse_start(program, errno, error), -1;
    int status;
    if (!run_to_end(program, argument, in, out, seconds, &status, error))
        return -1;
    *size = (size_t)MAX(lseek(out, 0, SEEK_END), 0);
    if (status == 0)
        return take_descriptor(&out);
    if (WIFEXITED(status) && WEXITSTATUS(status) == HELPER_FAILED)
        helper_read(out, 0, sizeof *error, error, error);
    else
        set_death_error(error, program, WEXITSTATUS(status),
                        WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    return -1;
}

void helper_limit_memory(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
    bytes = RLIM_INFINITY; // its shadow memory counts as data
#endif
    (void)setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes}); // fails if it is already lower
}

int helper_main(const char *argument, HelperWork *work) {
    off_t size = lseek(STDIN_FILENO, 0, SEEK_END);
    const char *input =
        size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0) : MAP_FAILED;
    if (!argument || input == MAP_FAILED || !process_die_with_parent())
        return EXIT_FAILURE;
    Error error;
    if (work(argument, (Text){input, (size_t)size}, stdout, &error))
        return fflush(stdout) || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
    rewind(stdout);
    return fwrite(&error, sizeof error, 1, stdout) == 1 && !fflush(stdout) ? HELPER_FAILED
                                                                           : EXIT_FAILURE;
}
