// kilnd, the front process: it serves HTTP, owns the shared memory, and schedules jobs on worker
// processes. The front links neither CUDA nor BLAS, so it starts on any machine and survives any
// fault of a GPU.
//
// One thread runs libuv's event loop, libmicrohttpd and the scheduler, which therefore need no
// locks. Only slow parsing, converting and encoding run on libuv's thread pool.
//
// Each folder includes only the folders before it in this list: settings, arrays, jobs, scheduler,
// service, routes, http.
#include <signal.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/process.h"
#include "base/size.h"
#include "config.h"
#include "daemon/front/drain.h"
#include "daemon/front/notify.h"

enum { EXIT_USAGE = 2 };

static const int watched_signals[] = {SIGTERM, SIGINT, SIGHUP};

typedef struct {
    uv_loop_t loop;
    JobService service;
    HttpServer server;
    SystemdNotifier notifier;
    ShutdownDrain drain;
    uv_signal_t signals[LENGTH(watched_signals)];
} Daemon;

static void stop(void *data) {
    Daemon *daemon = data;
    notifier_stop(&daemon->notifier);
    server_stop(&daemon->server);
    service_stop(&daemon->service);
    drain_close(&daemon->drain);
    for (size_t i = 0; i < LENGTH(watched_signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
}

static void reload(Daemon *daemon) {
    BearerTokenTable *tokens = daemon->server.state.tokens;
    Error error;
    if (tokens_read(tokens, daemon->service.options, &error))
        log_line(LOG_NOTICE, "reloaded; tokens: %zu. Other settings need a restart.",
                 tokens->count);
    else
        log_line(LOG_ERR, "the tokens stay as they were: %s", error.detail);
}

static void on_signal(uv_signal_t *signal, int number) {
    Daemon *daemon = signal->data;
    if (number == SIGHUP)
        reload(daemon);
    else
        drain_begin(&daemon->drain);
}

static bool watch_signals(Daemon *daemon, Error *error) {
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

// The rare-event search allocates and frees a few megabytes between any two pilot runs, and glibc
// would return them to the kernel each time. Freeing one block of this size raises its thresholds
// for that (see M_MMAP_THRESHOLD in mallopt(3)). Calling mallopt instead would turn off glibc's
// own adjustment.
static void keep_scratch_memory(void) {
    void *volatile block = malloc(4 << 20);
    free(block);
}

static void destroy_arena(SharedMemoryArena **arena) {
    arena_destroy(*arena);
}

static bool serve(const DaemonOptions *options, BearerTokenTable *tokens, const TlsCredentials *tls,
                  Error *error) {
    static Daemon daemon;
    CLEANUP(destroy_arena) SharedMemoryArena *arena = arena_create(options->max_memory, error);
    if (!arena)
        return false;
    int failure = uv_loop_init(&daemon.loop);
    if (failure)
        return fail(error, ERROR_OVERLOADED, "cannot start the event loop: %s",
                    uv_strerror(failure));
    if (!watch_signals(&daemon, error))
        return false;
    process_allow_many_files();
    keep_scratch_memory();
    if (!service_start(&daemon.service, &daemon.loop, options, arena, error))
        return false;
    daemon.server = (HttpServer){{&daemon.service, tokens, tls}};
    daemon.drain = (ShutdownDrain){&daemon.server, stop, &daemon};
    drain_prepare(&daemon.drain);
    notifier_start(&daemon.notifier, &daemon.loop, &daemon.service);
    bool is_serving = server_start(&daemon.server, error);
    if (!is_serving)
        stop(&daemon);
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon.loop);
    service_release(&daemon.service);
    return is_serving;
}

static bool run(const DaemonOptions *options, Error *error) {
    CLEANUP(tokens_release) BearerTokenTable tokens = {0};
    CLEANUP(tls_release) TlsCredentials tls = {0};
    log_set_level(options->log_level);
    if (!tokens_read(&tokens, options, error) || !tls_read(&tls, options, error))
        return false;
    log_line(LOG_NOTICE, "tokens: %zu; TLS: %s", tokens.count, tls.key ? "on" : "off");
    return options->check || serve(options, &tokens, &tls, error);
}

static int give_up(const Error *error, int status) {
    log_line(LOG_ERR, "%s", error->detail);
    notify_of_failure(error);
    return status;
}

int main(int argc, char **argv) {
    CLEANUP(options_release) DaemonOptions options;
    Error error;
    if (!options_parse(&options, argc, argv, &error))
        return give_up(&error, EXIT_USAGE);
    if (options.help)
        options_print_help();
    else if (options.version)
        puts("kilnd " KILN_VERSION);
    else if (!run(&options, &error))
        return give_up(&error, EXIT_FAILURE);
    return EXIT_SUCCESS;
}
