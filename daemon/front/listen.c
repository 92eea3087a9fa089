#include "daemon/front/listen.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/text.h"

#define UNIX_PREFIX "unix:"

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

// A daemon that was killed leaves its socket's file, which refuses connections.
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

int listen_on(const char *address, bool beyond_loopback, Error *error) {
    if (text_starts_with(text_of(address), UNIX_PREFIX))
        return listen_on_path(address, error);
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
    if (!beyond_loopback && !is_loopback(found->ai_addr))
        return refuse(address,
                      "anyone who can reach it could use the GPU; give --tokens, or --no-auth if "
                      "that is what you want",
                      error);
    return open_socket(address, found->ai_addr, found->ai_addrlen, error);
}

int listen_family(int socket, bool *is_on_loopback) {
    struct sockaddr_storage where;
    memset(&where, 0, sizeof where);
    (void)getsockname(socket, (struct sockaddr *)&where, &(socklen_t){sizeof where}); // it is bound
    *is_on_loopback = where.ss_family != AF_UNIX && is_loopback((struct sockaddr *)&where);
    return where.ss_family;
}

void listen_clean_up(const char *address) {
    if (text_starts_with(text_of(address), UNIX_PREFIX))
        unlink(address + strlen(UNIX_PREFIX));
}
