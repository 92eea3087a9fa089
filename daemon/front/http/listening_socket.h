// Opens the listening sockets that --listen names, or takes over those that systemd passes in.
#pragma once

#include "base/error.h"

typedef struct {
    int descriptor;
    char address[128];         // the socket's address, as HOST:PORT or unix:PATH
    bool is_unix, is_loopback; // `is_loopback` is true only for TCP sockets
    bool is_inherited;
} ListeningSocket;

// Opens a socket on HOST:PORT or unix:PATH. An address other than loopback is refused unless
// `allows_remote`.
bool listen_on(const char *address, bool allows_remote, ListeningSocket *socket, Error *error);

// Returns the number of sockets that systemd has passed in. Only the first call does, because it
// clears systemd's environment variables.
size_t listen_count_inherited(void);
bool listen_inherit(size_t index, bool allows_remote, ListeningSocket *socket, Error *error);

// Closes the socket, and removes the file of a Unix socket that the daemon itself created.
void listen_close(ListeningSocket *socket);
