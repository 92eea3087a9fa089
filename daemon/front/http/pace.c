#include "daemon/front/http/pace.h"

#include <stddef.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/front/http/socket_bytes.h"

enum {
    LEAST_BYTES_A_SECOND = 16 << 10,
    STALLED_SECONDS = 2,
    CHECK_MS = 500,
    SPARE_CONNECTIONS = 64
};

// libmicrohttpd then finds the socket closed. The link counts as waiting, so it is hung up only
// once.
static void hang_up(Link *link) {
    shutdown(link->socket, SHUT_RDWR);
    link->state = LINK_WAITING;
}

// A Unix socket does not say how much has gone. There it is enough that anything does.
static bool bytes_moved(const Link *link, uint64_t *bytes) {
    *bytes = link->received;
    return link->state != LINK_SENDING || socket_bytes_delivered(link->socket, bytes);
}

// Once `seconds` have passed since the mark, judges the speed and moves the mark.
static bool judge(struct Mark *mark, struct Mark now, double seconds, bool *is_slow) {
    if (now.time - mark->time < seconds)
        return false;
    *is_slow = (double)(now.bytes - mark->bytes) < LEAST_BYTES_A_SECOND * (now.time - mark->time);
    *mark = now;
    return true;
}

static void check_link(Link *link, double time) {
    struct Mark now = {time};
    bool is_slow;
    if (link->state == LINK_WAITING || !bytes_moved(link, &now.bytes))
        return;
    judge(&link->lately, now, STALLED_SECONDS, &link->is_stalled);
    if (judge(&link->long_ago, now, link->state == LINK_IDLE ? IDLE_SECONDS : SLOW_SECONDS,
              &is_slow) &&
        is_slow)
        hang_up(link);
}

static void on_timer(uv_timer_t *timer) {
    Pace *pace = timer->data;
    double now = clock_seconds();
    Link *link;
    TAILQ_FOREACH (link, &pace->links, link)
        check_link(link, now);
}

void pace_start(Pace *pace, uv_loop_t *loop) {
    TAILQ_INIT(&pace->links);
    uv_timer_init(loop, &pace->timer);
    pace->timer.data = pace;
}

void pace_stop(Pace *pace) {
    uv_close((uv_handle_t *)&pace->timer, NULL);
}

static void end_the_laziest(Pace *pace) {
    Link *link;
    TAILQ_FOREACH (link, &pace->links, link) {
        if (link->state == LINK_IDLE || link->state == LINK_GREETING ||
            (link->state != LINK_WAITING && link->is_stalled)) {
            hang_up(link);
            return;
        }
    }
}

Link *link_open(Pace *pace, int socket) {
    if (pace->count >= MAX_CONNECTIONS - SPARE_CONNECTIONS)
        end_the_laziest(pace);
    Link *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    *link = (Link){.pace = pace, .socket = socket};
    TAILQ_INSERT_TAIL(&pace->links, link, link);
    link_enter(link, LINK_GREETING);
    if (!pace->count++)
        uv_timer_start(&pace->timer, on_timer, CHECK_MS, CHECK_MS);
    return link;
}

void link_close(Link *link) {
    if (!link)
        return;
    TAILQ_REMOVE(&link->pace->links, link, link);
    if (!--link->pace->count)
        uv_timer_stop(&link->pace->timer);
    free(link);
}

// What a socket delivered before this answer is counted in its favour once, which saves asking.
void link_enter(Link *link, LinkState state) {
    link->state = state;
    link->received = 0;
    link->is_stalled = false;
    link->long_ago = link->lately = (struct Mark){clock_seconds()};
    TAILQ_REMOVE(&link->pace->links, link, link);
    TAILQ_INSERT_TAIL(&link->pace->links, link, link);
}

void pace_shed(Pace *pace) {
    Link *link;
    TAILQ_FOREACH (link, &pace->links, link) {
        if (link->is_stalled && link->state == LINK_RECEIVING && link->drop_body)
            link->drop_body(link->exchange);
        else if (link->is_stalled && link->state == LINK_SENDING)
            hang_up(link);
    }
}

bool pace_has_other_uploads(const Link *link) {
    const Link *other;
    TAILQ_FOREACH (other, &link->pace->links, link)
        if (other != link && other->state == LINK_RECEIVING && other->drop_body)
            return true;
    return false;
}

bool pace_is_quiet(const Pace *pace) {
    const Link *link;
    TAILQ_FOREACH (link, &pace->links, link)
        if (link->state != LINK_IDLE)
            return false;
    return true;
}
