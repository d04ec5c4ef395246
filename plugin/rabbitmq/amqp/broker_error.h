/* Interprets the reply code and reply text of a channel.close or connection.close.
 *
 * RabbitMQ uses one reply code for several conditions, and only the text distinguishes them. No
 * other file depends on that text. The functions do no I/O.
 */
#pragma once

#include "arena.h"
#include "codec.h"
#include "error.h"

/* Sets `error` from a close method, as permanent or transient. Returns false. */
bool broker_error_set(struct error *error, uint16_t reply_code, amqp_bytes_t reply_text);

/* A queue whose node is down also yields a 404. It is not missing, and must not be replaced. */
bool broker_error_is_missing_queue(const struct error *error);
bool broker_error_is_missing_vhost(const struct error *error);
/* Returns true if the user has no permission on the virtual host; false for a connection limit. */
bool broker_error_is_vhost_denied(const struct error *error);
/* Returns true if a topic permission denies the routing key, and not the whole exchange. */
bool broker_error_is_topic_denied(const struct error *error);
/* Returns true if a basic.consume failed because it, or another consumer, is exclusive. */
bool broker_error_is_exclusive_conflict(const struct error *error);
bool broker_error_is_consumer_timeout(const struct error *error);
/* Returns true if the virtual host or the cluster may have no more queues. */
bool broker_error_is_queue_limit(const struct error *error);
/* Returns true if the queue's type does not allow one of the declare's flags. */
bool broker_error_is_invalid_property(const struct error *error);
bool broker_error_is_unknown_exchange_type(const struct error *error);
/* Returns true if a declare failed because the object exists with other arguments. */
bool broker_error_is_inequivalent(const struct error *error);

/* Returns the name of the argument that a declare failed on, in `arena`; null if there is none. */
const char *broker_error_get_argument(const struct error *error, struct arena *arena);
/* Reads the existing object's value of that argument: WARREN_VOID if it is unset, and WARREN_TEXT,
 * in `arena`, for a flag such as durable. Returns false if the text has no such value. */
bool broker_error_get_current_value(const struct error *error, struct arena *arena,
                                    warren_value *value);
