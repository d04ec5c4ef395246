/* Name resolution with a deadline, which getaddrinfo lacks. */
#pragma once

#include <netdb.h>

#include "poller.h"

/* Free the result with freeaddrinfo. */
struct addrinfo *resolver_lookup(const char *host, uint16_t port, struct poller *poller,
                                 usec deadline, struct error *error);

struct address_text {
    char text[INET6_ADDRSTRLEN + 32];
};

struct address_text format_address(const struct addrinfo *address);
