#include "protocol/ipc/message.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

const char *const backend_names[BACKEND_COUNT + 1] = {"auto", "cuda", "cpu"};
const char *const phase_names[PHASE_COUNT] = {"decode", "queue",   "compile",
                                              "upload", "compute", "download"};

bool message_send(int socket, const void *message, size_t size) {
    return TEMP_FAILURE_RETRY(send(socket, message, size, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool message_receive(int socket, void *message, size_t size, bool wait) {
    ssize_t received =
        TEMP_FAILURE_RETRY(recv(socket, message, size, MSG_TRUNC | (wait ? 0 : MSG_DONTWAIT)));
    if (received >= 0 && received != (ssize_t)size)
        errno = received ? EPROTO : EPIPE;
    return received == (ssize_t)size;
}
