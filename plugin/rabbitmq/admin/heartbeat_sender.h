/* Keeps the connections of a browse open while the calling thread does not poll them.
 *
 * The host's `visit` may block indefinitely. Heartbeats cannot be turned off instead: the broker
 * would then keep a half-open connection, and the messages that it holds.
 */
#pragma once

#include "connection.h"

struct heartbeat_sender {
    struct connection *main_connection, *auxiliary_connection; /* set these before the start */
    pthread_mutex_t connection_lock; /* the calling thread holds it, except during a visit */
    struct poller poller;
    pthread_t thread;
    atomic_bool is_stopping;
};

/* On success, the caller holds `connection_lock`, and must call heartbeat_sender_stop. */
bool heartbeat_sender_start(struct heartbeat_sender *sender);
void heartbeat_sender_stop(struct heartbeat_sender *sender);
/* Call it with `connection_lock`. Returns when the next heartbeat is due. */
usec heartbeat_sender_send_due(struct heartbeat_sender *sender);
