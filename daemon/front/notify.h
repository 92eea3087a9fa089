// Tells systemd, through sd_notify, that the daemon is ready or stopping, what its status is, and
// that its event loop is still alive.
#pragma once

#include "daemon/front/service/service.h"

typedef struct {
    const JobService *service;
    uv_prepare_t before_waiting;
    uv_timer_t heartbeat;
    // The fingerprint of the daemon's state at the last message to systemd.
    uint64_t last_fingerprint;
    bool has_been_ready;
} SystemdNotifier;

// The sd_notify sender does nothing unless systemd started the daemon. It must outlive the event
// loop.
void notifier_start(SystemdNotifier *notifier, uv_loop_t *loop, const JobService *service);
void notifier_stop(SystemdNotifier *notifier);

// Gives systemd the reason that the daemon could not start, for `systemctl status` to show.
void notify_of_failure(const Error *error);
