/* TLS 1.2 or later on a non-blocking socket. The chain and the name are always verified. */
#pragma once

#include <sys/types.h>

#include "connection_config.h"
#include "event_queue.h"

struct tls;

/* Loads the stores. Returns null on failure. */
struct tls *tls_new(const struct connection_config *broker, struct event_queue *event_queue,
                    struct poller *poller, struct error *error);
bool tls_handshake(struct tls *tls, int fd, const char *host, struct poller *poller, usec deadline,
                   struct error *error);
void tls_free(struct tls *tls);

/* The protocol, and the subject and expiry of the broker's certificate. */
void tls_describe(const struct tls *tls, char *text, size_t size);

/* As transport_read, transport_write and transport_has_buffered. */
ssize_t tls_read(struct tls *tls, char *data, size_t size, struct error *error);
ssize_t tls_write(struct tls *tls, const char *data, size_t size, struct error *error);
bool tls_has_buffered(const struct tls *tls);
