#include "daemon/front/http.h"

#include "base/log.h"
#include "daemon/front/exchange.h"
#include "daemon/front/listen.h"

enum {
    // Larger buffers speed up uploads a little, but libmicrohttpd clears one for every request.
    CONNECTION_BYTES = 128 << 10,
    MOST_CONNECTIONS = 4096,
    IDLE_SECONDS = 120,
};

static void on_timer(uv_timer_t *timer);

static void run(Listener *listener) {
    MHD_UNSIGNED_LONG_LONG milliseconds;
    uv_timer_stop(&listener->timer);
    MHD_run(listener->daemon);
    // A timer that is due at once would run again before the loop has polled anything else.
    if (MHD_get_timeout(listener->daemon, &milliseconds) != MHD_YES)
        return;
    if (milliseconds)
        uv_timer_start(&listener->timer, on_timer, milliseconds, 0);
    else
        listener_wake(listener);
}

static void on_timer(uv_timer_t *timer) {
    run(timer->data);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    run(poll->data);
}

static void on_idle(uv_idle_t *idle) {
    uv_idle_stop(idle);
    run(idle->data);
}

void listener_wake(Listener *listener) {
    uv_idle_start(&listener->idle, on_idle);
}

static bool start_listener(Server *server, const char *address, Error *error) {
    int socket = listen_on(address, server->scheduler->options->no_auth, error);
    if (socket < 0)
        return false;
    Listener *listener = &server->listeners[server->listener_count];
    *listener = (Listener){.server = server, .address = address};
    listener->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, exchange_advance, listener,
        MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_NOTIFY_COMPLETED, exchange_end, listener,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_END);
    if (!listener->daemon ||
        uv_poll_init(server->loop, &listener->poll,
                     MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd))
        return fail(error, ERROR_OVERLOADED, "cannot serve HTTP on %s", address);
    server->listener_count++;
    uv_timer_init(server->loop, &listener->timer);
    uv_idle_init(server->loop, &listener->idle);
    listener->poll.data = listener->timer.data = listener->idle.data = listener;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
    log_line("listening on %s", address);
    return true;
}

bool server_start(Server *server, uv_loop_t *loop, Scheduler *scheduler, Error *error) {
    const Addresses *addresses = &scheduler->options->listen;
    *server = (Server){.loop = loop, .scheduler = scheduler};
    for (size_t i = 0; i < addresses->count; i++)
        if (!start_listener(server, addresses->items[i], error))
            return false;
    return true;
}

void server_stop(Server *server) {
    for (Listener *listener = server->listeners;
         listener < server->listeners + server->listener_count; listener++) {
        uv_close((uv_handle_t *)&listener->poll, NULL);
        uv_close((uv_handle_t *)&listener->timer, NULL);
        uv_close((uv_handle_t *)&listener->idle, NULL);
        MHD_stop_daemon(listener->daemon);
        listen_clean_up(listener->address);
    }
}
