/* Fetches the messages of a queue, passes each to a visitor, and executes the action that it
 * returns.
 *
 * AMQP cannot read a message without a delivery. So every message is left unacknowledged, and is
 * requeued when its channel closes; a crash therefore loses nothing. A moved message is
 * acknowledged only after the broker has confirmed its copy. A requeue counts towards a quorum
 * queue's delivery limit, so a message that has had one is republished instead.
 *
 * browser_fetch.c fetches the messages, and calls browser.c to act on them.
 */
#pragma once

#include "copy_publisher.h"
#include "queue.h"

struct browser {
    /* Set these, then call browser_init. */
    struct reconnector *reconnector;
    struct connection *connection; /* the reconnector's, or an auxiliary one */
    struct queue_info queue;       /* with its counts */
    warren_browse request;         /* without `visit`, every message is kept */
    uint32_t
        max_requeues; /* a message that has had this many is republished; UINT32_MAX for never */
    /* Optional: takes every delivery of `deliveries`, which the visitor has chosen to restore. */
    bool (*restore)(struct browser *browser, struct list *deliveries, struct error *error);
    const char *destination;          /* optional: every parked message moves to this queue */
    pthread_mutex_t *connection_lock; /* with `visit`: it is held, and released for each visit */
    struct list *snapshot; /* optional: gets the kept deliveries, in the order of the queue */

    struct list fetched; /* deliveries that have yet to be visited */
    uint64_t fetched_bytes, arrived_count, visited_count;
    uint32_t kept_count; /* on the current channel */
    bool is_finished;    /* the visitor has ended the read */
    bool is_empty;       /* basic.get found nothing */
    bool has_republished;
    usec last_arrival;
    char window_tag[32]; /* of the consumer that fetches now; empty if there is none */
    bool has_lock;       /* channel 1 has the consumer that keeps other readers out */
    uint64_t lock_ack;   /* unless 0, the tag of its one message, to be acknowledged at the end */
    struct connection_handler previous_handler;

    struct copy_publisher copies;
    struct list confirmed; /* deliveries whose copy is confirmed, until the caller takes them */
    struct buffer acks;    /* frames that wait until no consumer would get credit from them */
    uint64_t ack_count;
    /* Messages whose copy was not confirmed, and how many of those copies the broker may have. */
    uint64_t unmoved_count, uncertain_count;
    uint64_t outage_count; /* of those, how many found the broker unavailable */
    struct error unmoved_reason;
};

void browser_init(struct browser *browser);
void browser_release(struct browser *browser);

/* The deadline of a request that is sent now. */
static inline usec browser_get_deadline(const struct browser *browser)
{
    return clock_now() + browser->reconnector->config->broker.confirm_timeout;
}

/* ---- Fetching. Each ends by requeueing what is kept, and fails if a message could not move. ----
 */

/* Reads up to `count` messages with basic.get, which leaves consumers and auto-delete alone. */
bool browser_read_head(struct browser *browser, uint64_t count, struct error *error);
/* `offset` is the consumer argument x-stream-offset. */
bool browser_read_stream(struct browser *browser, amqp_table_entry_t offset, struct error *error);
/* Waits until the queue has no consumer, and updates its counts. */
bool browser_wait_for_no_consumer(struct browser *browser, struct error *error);
/* Reads the whole queue as its only consumer, after browser_wait_for_no_consumer, and sets
 * `request.depth`. With `awaits_held`, that includes what a listener publishes once it sees a
 * consumer. `on_depth` may be null; it is called before the first visit. */
bool browser_read_all(struct browser *browser, bool awaits_held,
                      void (*on_depth)(struct browser *browser), struct error *error);

/* ---- Acting ---- */

/* Visits and moves the fetched messages. Their acks wait for browser_write_acks. */
bool browser_process(struct browser *browser, struct error *error);
/* Does nothing while a window's consumer is active: an ack would be credit for a message beyond the
 * depth, such as a copy that this read has published. */
void browser_write_acks(struct browser *browser);
/* For a read that has failed with `error`: adds how many moves it has left incomplete. */
void browser_explain_interruption(const struct browser *browser, struct error *error);
/* Takes `delivery`, and starts to publish a copy of it. */
void browser_move(struct browser *browser, struct delivery *delivery, enum copy_purpose purpose,
                  const char *queue);
/* Waits for the outcome of every copy. Each confirmed delivery that has a tag is acknowledged. */
bool browser_wait_for_copies(struct browser *browser, struct error *error);
/* Takes `delivery`, which stays in its queue: it is requeued at the end, or republished now. */
void browser_keep(struct browser *browser, struct delivery *delivery);
/* Counts a message that should have moved, and fails the read at its end with `reason`. */
void browser_record_unmoved(struct browser *browser, const char *reason);
