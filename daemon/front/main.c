// kilnd: the front. It links neither CUDA nor BLAS, and so starts on any machine.
#include <signal.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/size.h"
#include "config.h"
#include "daemon/front/http.h"

enum { DRAIN_CHECK_MS = 10, LAST_WORDS_SECONDS = 1, SECONDS_TO_FETCH = 2, EXIT_USAGE = 2 };

static const int watched_signals[] = {SIGTERM, SIGINT, SIGHUP};

typedef struct {
    uv_loop_t loop;
    Scheduler scheduler;
    Server server;
    uv_signal_t signals[LENGTH(watched_signals)];
    uv_timer_t drain;
    double drain_deadline;
} Daemon;

static void stop(Daemon *daemon) {
    server_stop(&daemon->server);
    scheduler_stop(&daemon->scheduler);
    uv_close((uv_handle_t *)&daemon->drain, NULL);
    for (size_t i = 0; i < LENGTH(watched_signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
}

static void on_drain_check(uv_timer_t *timer) {
    Daemon *daemon = timer->data;
    double overdue = clock_seconds() - daemon->drain_deadline;
    bool has_sent_all =
        !daemon->server.unanswered || (overdue > LAST_WORDS_SECONDS && !daemon->server.suspended);
    bool awaits_a_fetch =
        overdue < 0 && clock_seconds() < daemon->scheduler.last_result_at + SECONDS_TO_FETCH;
    if (has_sent_all && !awaits_a_fetch && TAILQ_EMPTY(&daemon->scheduler.open_jobs))
        stop(daemon);
    else if (overdue > 0)
        scheduler_abandon_jobs(&daemon->scheduler);
}

// A second signal does not wait for the jobs.
static void on_signal(uv_signal_t *signal, int number) {
    if (number == SIGHUP) {
        log_line("SIGHUP does nothing; settings and tokens are read at the start");
        return;
    }
    Daemon *daemon = signal->data;
    Scheduler *scheduler = &daemon->scheduler;
    double grace = scheduler->is_stopping ? 0 : scheduler->options->drain_timeout;
    log_line("stopping within %g s; unfinished jobs: %zu", grace, scheduler->unfinished);
    daemon->drain_deadline = clock_seconds() + grace;
    scheduler->is_stopping = true;
    uv_timer_start(&daemon->drain, on_drain_check, 0, DRAIN_CHECK_MS);
}

static bool watch_signals(Daemon *daemon, Error *error) {
    uv_timer_init(&daemon->loop, &daemon->drain);
    daemon->drain.data = daemon;
    int failure = 0;
    for (size_t i = 0; i < LENGTH(watched_signals) && !failure; i++) {
        failure = uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        failure =
            failure ? failure : uv_signal_start(&daemon->signals[i], on_signal, watched_signals[i]);
    }
    signal(SIGPIPE, SIG_IGN);
    return !failure ||
           fail(error, ERROR_OVERLOADED, "cannot watch signals: %s", uv_strerror(failure));
}

// The usual soft limit of 1024 is for programs that use select().
static void allow_many_connections(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void destroy_arena(Arena **arena) {
    arena_destroy(*arena);
}

static bool run(const Options *options, Error *error) {
    static Daemon daemon;
    CLEANUP(tokens_release) Tokens tokens = {0};
    CLEANUP(tls_release) Tls tls = {0};
    if (!tokens_read(&tokens, options->tokens, error) || !tls_read(&tls, options, error))
        return false;
    CLEANUP(destroy_arena) Arena *arena = arena_create(options->max_memory, error);
    if (!arena)
        return false;
    int failure = uv_loop_init(&daemon.loop);
    if (failure)
        return fail(error, ERROR_OVERLOADED, "cannot start the event loop: %s",
                    uv_strerror(failure));
    if (!watch_signals(&daemon, error))
        return false;
    allow_many_connections();
    scheduler_start(&daemon.scheduler, &daemon.loop, options, arena);
    daemon.server = (Server){&daemon.loop, &daemon.scheduler, &tokens, &tls};
    bool is_serving = server_start(&daemon.server, error);
    if (!is_serving)
        stop(&daemon);
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon.loop);
    store_close(&daemon.scheduler.store);
    return is_serving;
}

int main(int argc, char **argv) {
    CLEANUP(options_release) Options options;
    Error error;
    if (!options_parse(&options, argc, argv, &error)) {
        log_line("%s", error.detail);
        return EXIT_USAGE;
    }
    if (options.help) {
        options_print_help();
    } else if (options.version) {
        puts("kilnd " KILN_VERSION);
    } else if (!run(&options, &error)) {
        log_line("%s", error.detail);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
