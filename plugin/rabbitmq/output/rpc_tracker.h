/* Requests that await their replies. It does no I/O, takes no lock and reads no clock.
 *
 * Each request has a number, which is in its correlation id and is never used again; so a late
 * reply matches nothing. Requests end in the order of their numbers.
 */
#pragma once

#include "confirm_tracker.h"
#include "delivery.h"

#define DIRECT_REPLY_TO "amq.rabbitmq.reply-to"

enum { MAX_PENDING_REQUESTS = 2 * CONFIRMS_WINDOW };

struct correlation_id {
    char text[40];
};

struct rpc_tracker {
    uint64_t nonce; /* makes the ids differ from other clients', for responders that keep them */
    usec timeout;
    usec last_reply;
    uint64_t first, next;
    struct outgoing_message *ring[MAX_PENDING_REQUESTS];
};

struct correlation_id format_correlation_id(uint64_t nonce, uint64_t number);

/* Its correlation id must have the number `next`. The confirm tracker also references `request`,
 * until it settles it. */
void rpc_tracker_add(struct rpc_tracker *requests, struct outgoing_message *request);
/* Takes ownership of `reply`, which must be decoded. */
void rpc_tracker_take_reply(struct rpc_tracker *requests, struct delivery *reply);
/* Settles the confirmed requests as unanswered, after the reply channel has closed. */
void rpc_tracker_interrupt(struct rpc_tracker *requests);
/* Replaces the content of `settled`, the confirm tracker's list, with the requests that have a
 * final outcome. Returns the next deadline. */
usec rpc_tracker_settle(struct rpc_tracker *requests, struct list *settled, usec now);
