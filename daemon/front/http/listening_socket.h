// Listening sockets: those that --listen names, or those that systemd hands over.
#pragma once

#include "base/error.h"

typedef struct {
    int descriptor;
    char address[128];         // HOST:PORT or unix:PATH
    bool is_unix, is_loopback; // the second is for TCP
    bool is_inherited;
} ListeningSocket;

bool listen_on(const char *address, bool allows_remote, ListeningSocket *socket, Error *error);

// How many systemd has handed over. It can be asked once.
size_t listen_count_inherited(void);
bool listen_inherit(size_t index, bool allows_remote, ListeningSocket *socket, Error *error);

// Also removes the file of a Unix socket, unless that is systemd's.
void listen_close(ListeningSocket *socket);
