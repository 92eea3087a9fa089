// What systemd is told: that the daemon is ready, how it is, and that its loop still turns.
#pragma once

#include "daemon/front/service/service.h"

typedef struct {
    const Service *service;
    uv_prepare_t before_waiting;
    uv_timer_t heartbeat;
    uint64_t last_fingerprint; // the condition of which it last told
    bool has_been_ready;
} SystemdNotifier;

// Outside systemd it does nothing. It must outlast the loop.
void notifier_start(SystemdNotifier *notifier, uv_loop_t *loop, const Service *service);
void notifier_stop(SystemdNotifier *notifier);

// Why the daemon could not start, for its status line.
void notify_of_failure(const Error *error);
