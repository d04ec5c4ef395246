/* A thread with a connection that only publishes: an output's, or one that publishes for an input.
 * A broker alarm blocks a whole connection, so consuming never shares one with it.
 *
 * One other thread, the owner, submits messages and collects each one with its outcome.
 */
#pragma once

#include "confirm_tracker.h"
#include "reconnector.h"

/* Starts an output's publisher. It declares the topology in `config`, sets the connector's state,
 * and signals `event_queue` when there are outcomes to collect. */
struct publisher *publisher_start(const struct config *config, struct event_queue *event_queue);
/* Starts a helper that signals the poller of `owner`. It declares `queue`, which may be null. */
struct publisher *publisher_start_helper(struct reconnector *owner, const char *purpose,
                                         const struct queue_config *queue);
/* Settles the remaining messages by `deadline`, then ends the thread. Any thread may call it. */
void publisher_stop(struct publisher *publisher, usec deadline);
/* Stops immediately, and appends the uncollected messages to `settled`. */
void publisher_free(struct publisher *publisher, struct list *settled);

/* As publisher_free, but frees the uncollected messages. `publisher` may be null. */
void publisher_discard(struct publisher *publisher);

/* The limit is advisory: publisher_submit does not check it. */
bool publisher_is_full(const struct publisher *publisher);
bool publisher_is_idle(const struct publisher *publisher);
/* A message that already has an outcome is not published, and is collected unchanged. */
void publisher_submit(struct publisher *publisher, struct outgoing_message *message);
void publisher_collect(struct publisher *publisher, struct list *settled);
