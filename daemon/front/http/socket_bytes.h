#pragma once

#include <stdbool.h>
#include <stdint.h>

// How many bytes the other side has acknowledged. False unless it is a TCP socket.
bool socket_bytes_delivered(int socket, uint64_t *bytes);
