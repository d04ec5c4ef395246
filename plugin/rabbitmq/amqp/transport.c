#include "transport.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "tls.h"

static bool fail_errno(struct error *error)
{
    return error_set(error, ERROR_TRANSIENT, nullptr, "%m");
}

static bool connect_socket(int fd, const struct addrinfo *address, struct poller *poller,
                           usec deadline, struct error *error)
{
    int enabled = 1, code = 0;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &enabled, sizeof enabled);
    if (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)
        return fail_errno(error);
    if (!poller_wait_for_fd(poller, fd, POLLOUT, deadline, error))
        return false;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    errno = code;
    if (code)
        return fail_errno(error);
    return true;
}

bool transport_connect(struct transport *transport, const struct addrinfo *address,
                       struct poller *poller, usec deadline, struct error *error)
{
    transport->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (transport->fd < 0)
        return fail_errno(error);
    if (connect_socket(transport->fd, address, poller, deadline, error))
        return true;
    transport_close(transport);
    return false;
}

void transport_close(struct transport *transport)
{
    tls_free(transport->tls);
    if (transport->fd >= 0)
        close(transport->fd);
    *transport = (struct transport){.fd = -1};
}

static ssize_t convert_io_result(ssize_t count, struct error *error)
{
    if (count > 0)
        return count;
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (count == 0)
        error_set(error, ERROR_TRANSIENT, nullptr, "the peer closed the connection");
    else
        fail_errno(error);
    return -1;
}

ssize_t transport_read(struct transport *transport, char *data, size_t size, struct error *error)
{
    if (transport->tls)
        return tls_read(transport->tls, data, size, error);
    return convert_io_result(recv(transport->fd, data, size, 0), error);
}

ssize_t transport_write(struct transport *transport, const char *data, size_t size,
                        struct error *error)
{
    if (transport->tls)
        return tls_write(transport->tls, data, size, error);
    return convert_io_result(send(transport->fd, data, size, MSG_NOSIGNAL), error);
}

bool transport_has_buffered(const struct transport *transport)
{
    return transport->tls && tls_has_buffered(transport->tls);
}

usec transport_round_trip(const struct transport *transport)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(transport->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? info.tcpi_rtt : 0;
}
