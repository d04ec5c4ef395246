/* A non-blocking TCP socket, with or without TLS on it. */
#pragma once

#include <netdb.h>
#include <sys/types.h>

#include "poller.h"

struct transport {
    int fd;          /* -1 when closed */
    struct tls *tls; /* null for plain TCP */
};

bool transport_connect(struct transport *transport, const struct addrinfo *address,
                       struct poller *poller, usec deadline, struct error *error);
void transport_close(struct transport *transport);

/* Both return the number of bytes transferred, 0 if they would block, or -1 on failure. */
ssize_t transport_read(struct transport *transport, char *data, size_t size, struct error *error);
ssize_t transport_write(struct transport *transport, const char *data, size_t size,
                        struct error *error);
/* Returns true if a read would yield bytes that poll cannot see. */
bool transport_has_buffered(const struct transport *transport);
/* Returns the kernel's estimate of the TCP round-trip time, or 0 if it is unavailable. */
usec transport_round_trip(const struct transport *transport);
