// This function needs a file of its own: only the kernel's <linux/tcp.h> has tcpi_bytes_acked, and
// that header conflicts with the C library's <netinet/tcp.h>, which libuv includes.
#include "daemon/front/http/socket_bytes.h"

#include <linux/tcp.h>
#include <netinet/in.h>

bool socket_bytes_delivered(int socket, uint64_t *bytes) {
    struct tcp_info info = {0};
    bool is_tcp = getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0;
    *bytes = info.tcpi_bytes_acked;
    return is_tcp;
}
