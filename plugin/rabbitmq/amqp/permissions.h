/* Checks the user's permissions without changing anything. A denial is a permanent error. */
#pragma once

#include "connection.h"

/* Also fails if the broker does not know `type`. */
bool check_create_exchange_permission(struct connection *connection, const char *name,
                                      const char *type, usec deadline, struct error *error);
/* Also fails at the limit on queues, or if `arguments` are invalid. They must have an x-queue-type
 * of quorum or stream. */
bool check_create_queue_permission(struct connection *connection, const char *name,
                                   amqp_table_t arguments, usec deadline, struct error *error);
/* The queue and the exchange need not exist. Topic permissions apply only if the exchange does. */
bool check_bind_permission(struct connection *connection, const char *queue, const char *exchange,
                           const char *key, usec deadline, struct error *error);
/* The queue need not exist. */
bool check_read_permission(struct connection *connection, const char *queue, usec deadline,
                           struct error *error);
/* During a broker alarm, this fails and closes the connection. */
bool check_publish_permission(struct connection *connection, const char *exchange, const char *key,
                              usec deadline, struct error *error);
