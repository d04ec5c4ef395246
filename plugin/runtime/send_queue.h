/* Passes items to send from an owner thread to its I/O thread, and back with their outcomes.
 *
 * An item is submitted by the owner, taken and settled by the I/O thread, and collected by the
 * owner. The queue links items through a list node inside them, and never frees one. No other lock
 * is acquired while `lock` is held.
 */
#pragma once

#include <pthread.h>

#include "clock.h"
#include "list.h"
#include "notifier.h"

constexpr usec NOT_STOPPING = -1;

struct send_queue_config {
    struct notifier *owner, *io_thread;
    size_t (*get_item_size)(struct list *item); /* in bytes; constant for each item */
    size_t max_items, max_bytes;                /* for send_queue_is_full */
    /* If set, submitted items are staged until send_queue_flush, so they are taken together. */
    bool is_batching;
};

struct send_queue {
    struct send_queue_config config;
    size_t item_count, byte_count; /* submitted and not yet collected; owner thread only */

    pthread_mutex_t lock; /* guards the members below */
    struct list staged, submitted, settled;
    bool needs_wakeup; /* if false, the I/O thread has work and will call send_queue_take again */
    usec stop_deadline;
};

void send_queue_init(struct send_queue *queue, const struct send_queue_config *config);
/* Every item must have been collected. */
void send_queue_destroy(struct send_queue *queue);

/* ---- Any thread ---- */

/* Flushes the queue and makes send_queue_submit fail. The earliest `deadline` applies. */
void send_queue_stop(struct send_queue *queue, usec deadline);

/* ---- The owner thread ---- */

/* The limits are advisory: the submit functions do not check them. */
bool send_queue_is_full(const struct send_queue *queue);
bool send_queue_is_empty(const struct send_queue *queue);
/* Returns false, and does not take `item`, if the queue is stopped. */
bool send_queue_submit(struct send_queue *queue, struct list *item);
/* Submits an item that already has an outcome. It bypasses the I/O thread. */
void send_queue_submit_settled(struct send_queue *queue, struct list *item);
/* Makes the staged items available to the I/O thread. */
void send_queue_flush(struct send_queue *queue);
/* Appends the settled items to `items`. */
void send_queue_collect(struct send_queue *queue, struct list *items);

/* ---- The I/O thread ---- */

/* Appends the submitted items to `items`. Returns the stop deadline, or NOT_STOPPING. */
usec send_queue_take(struct send_queue *queue, struct list *items);
/* Moves `items`, which have their outcomes, to the owner. `needs_wakeup` selects whether later
 * submissions signal the I/O thread. Returns true if there are submitted items to take. */
bool send_queue_settle(struct send_queue *queue, struct list *items, bool needs_wakeup);
