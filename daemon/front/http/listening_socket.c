#include "daemon/front/http/listening_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"
#include "base/text.h"

#define UNIX_PREFIX "unix:"
#define NO_AUTH_WARNING                                                                            \
    "anyone who can reach it could use the GPU; give --tokens, or --no-auth if that is what you "  \
    "want"

static int refuse(const char *address, const char *cause, Error *error) {
    error_set(error, ERROR_INVALID_FIELD, "cannot listen on %s: %s", address, cause);
    return -1;
}

static int open_socket(const char *address, const struct sockaddr *where, socklen_t size,
                       Error *error) {
    AUTO_CLOSE int listener =
        socket(where->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, where, size) < 0 || listen(listener, SOMAXCONN) < 0)
        return refuse(address, strerror(errno), error);
    return take_descriptor(&listener);
}

// True if the path is a socket file that nothing listens on, as a killed daemon leaves behind.
static bool is_abandoned(const struct sockaddr_un *where) {
    struct stat status;
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return lstat(where->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
           connect(probe, (const struct sockaddr *)where, sizeof *where) < 0 &&
           errno == ECONNREFUSED;
}

static int listen_on_path(const char *address, Error *error) {
    struct sockaddr_un where = {.sun_family = AF_UNIX};
    const char *path = address + strlen(UNIX_PREFIX);
    if (!*path || strlen(path) >= sizeof where.sun_path)
        return refuse(address, "a socket's path has 1 to 107 bytes", error);
    COPY_STRING(where.sun_path, path);
    if (is_abandoned(&where))
        unlink(path);
    return open_socket(address, (struct sockaddr *)&where, sizeof where, error);
}

static bool is_loopback(const struct sockaddr *where) {
    if (where->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)where)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)where)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static void free_addresses(struct addrinfo **addresses) {
    if (*addresses)
        freeaddrinfo(*addresses);
}

static int listen_on_port(const char *address, bool allows_remote, Error *error) {
    const char *colon = strrchr(address, ':');
    long port = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (port < 1 || port > UINT16_MAX)
        return refuse(address, "write HOST:PORT, as in 127.0.0.1:5456, or unix:PATH", error);
    char host[NI_MAXHOST];
    int brackets = address[0] == '[' && colon[-1] == ']';
    snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    CLEANUP(free_addresses) struct addrinfo *found = NULL;
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(*host ? host : NULL, colon + 1, &hints, &found);
    if (failure)
        return refuse(address, gai_strerror(failure), error);
    if (!allows_remote && !is_loopback(found->ai_addr))
        return refuse(address, NO_AUTH_WARNING, error);
    return open_socket(address, found->ai_addr, found->ai_addrlen, error);
}

static ListeningSocket describe(int descriptor) {
    ListeningSocket socket = {descriptor};
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        char ends_in_a_nul[sizeof(struct sockaddr_storage)];
    } where;
    socklen_t size = sizeof where - 1;
    char host[INET6_ADDRSTRLEN + IF_NAMESIZE] = "", port[8] = "";
    memset(&where, 0, sizeof where);
    // getsockname cannot fail on a bound socket.
    (void)getsockname(descriptor, &where.any, &size);
    if ((socket.is_unix = where.any.sa_family == AF_UNIX)) {
        snprintf(socket.address, sizeof socket.address, UNIX_PREFIX "%s", where.local.sun_path);
        return socket;
    }
    socket.is_loopback = is_loopback(&where.any);
    (void)getnameinfo(&where.any, size, host, sizeof host, port, sizeof port,
                      NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(socket.address, sizeof socket.address, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host,
             port);
    return socket;
}

bool listen_on(const char *address, bool allows_remote, ListeningSocket *socket, Error *error) {
    int descriptor = text_starts_with(text_of(address), UNIX_PREFIX)
                         ? listen_on_path(address, error)
                         : listen_on_port(address, allows_remote, error);
    if (descriptor >= 0)
        *socket = describe(descriptor);
    return descriptor >= 0;
}

size_t listen_count_inherited(void) {
    int count = sd_listen_fds(true);
    return count > 0 ? (size_t)count : 0;
}

bool listen_inherit(size_t index, bool allows_remote, ListeningSocket *socket, Error *error) {
    int descriptor = SD_LISTEN_FDS_START + (int)index;
    if (sd_is_socket(descriptor, AF_UNSPEC, SOCK_STREAM, true) <= 0 ||
        fcntl(descriptor, F_SETFL, O_NONBLOCK) < 0)
        return fail(error, ERROR_INVALID_FIELD,
                    "the socket unit needs ListenStream=, and Accept=no");
    *socket = describe(descriptor);
    socket->is_inherited = true;
    if (allows_remote || socket->is_unix || socket->is_loopback)
        return true;
    refuse(socket->address, NO_AUTH_WARNING, error);
    return false;
}

void listen_close(ListeningSocket *socket) {
    close_descriptor(&socket->descriptor);
    if (socket->is_unix && !socket->is_inherited)
        unlink(socket->address + strlen(UNIX_PREFIX));
}
