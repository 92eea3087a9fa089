#pragma once

#include "base/error.h"

// Returns a listening socket for HOST:PORT or unix:PATH, or -1.
int listen_on(const char *address, bool beyond_loopback, Error *error);

// Removes the file of a Unix socket that listen_on made.
void listen_clean_up(const char *address);

// AF_UNIX, AF_INET or AF_INET6.
int listen_family(int socket, bool *is_on_loopback);
