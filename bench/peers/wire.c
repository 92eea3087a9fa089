// A minimal HTTP client on a bare socket, and a server that only moves bytes, as a lower bound for
// timings.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_HEAD_BYTES = 4096 };

static bool send_all(int socket, const char *data, size_t size) {
    for (ssize_t sent; size; data += sent, size -= (size_t)sent)
        if ((sent = send(socket, data, size, 0)) < 0)
            return false;
    return true;
}

static bool receive_all(int socket, char *data, size_t size) {
    return !size || recv(socket, data, size, MSG_WAITALL) == (ssize_t)size;
}

// Sends a whole HTTP request, and reads the answer's body into `body`. Returns its size, or -1.
long exchange(int socket, const char *request, size_t size, char *body, size_t capacity) {
    char head[MAX_HEAD_BYTES + 1] = "";
    if (!send_all(socket, request, size) || recv(socket, head, MAX_HEAD_BYTES, MSG_PEEK) < 0)
        return -1;
    const char *end = strstr(head, "\r\n\r\n"), *length = strstr(head, "Content-Length: ");
    if (!end || !length || !strstr(head, " 200 "))
        return -1;
    size_t body_size = strtoul(strchr(length, ' '), NULL, 10);
    bool is_read = body_size <= capacity && receive_all(socket, head, (size_t)(end + 4 - head)) &&
                   receive_all(socket, body, body_size);
    return is_read ? (long)body_size : -1;
}

// Reads requests of `size` bytes and sends the same answer to each, until the client disconnects.
void serve(int socket, char *request, size_t size, const char *answer, size_t answer_size) {
    while (receive_all(socket, request, size) && send_all(socket, answer, answer_size))
        continue;
}
