/* Shared by the clients that use rabbitmq-c's own connection. Any failure exits the process. */
#pragma once

#include "codec.h"
#include "workload.h"

enum { CHANNEL = 1, FRAME_MAX = 128 << 10 };

/* Connects and opens CHANNEL. For an amqps URL, SSL_CERT_FILE names the truststore. */
amqp_connection_state_t client_connect(const struct workload *workload);
void client_close(amqp_connection_state_t connection);

/* Returns the maximum number of unacked or unconfirmed messages: 1,000, or fewer if large. */
size_t client_get_window(const struct workload *workload);
/* Returns the properties of a persistent message with the workload's headers. */
amqp_basic_properties_t client_make_properties(const struct workload *workload);

void client_subscribe(amqp_connection_state_t connection, const struct workload *workload);
/* Without this, a busy quorum queue drops the last acks when the channel closes. */
void client_unsubscribe(amqp_connection_state_t connection);
/* Returns the delivery tag of the next publisher confirm. */
size_t client_wait_for_confirm(amqp_connection_state_t connection);
