#pragma once

#include <stdbool.h>
#include <stdint.h>

// Gets the number of bytes that the peer has acknowledged. Returns false unless the socket is TCP.
bool socket_bytes_delivered(int socket, uint64_t *bytes);
