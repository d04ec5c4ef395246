/* Routes each delivery on arrival, and sends its ack, nack or reject once it is settled. Only the
 * input's I/O thread uses it.
 *
 * One function acknowledges deliveries, and only when the run is done, the host has stored the
 * message, or the broker has confirmed a copy in the parking queue or the source queue.
 */
#pragma once

#include "attempt_cache.h"
#include "consumer.h"
#include "parking.h"
#include "refresher.h"
#include "reorder_buffer.h"

struct delivery_tracker {
    struct consumer *consumer; /* also gives the config, the connection and the work queue */
    struct parking parking;
    struct refresher refresher;
    struct reorder_buffer reorder_buffer;
    struct ack_window window;
    struct attempt_cache attempt_cache;
    struct list to_admit;           /* to be admitted to the work queue */
    struct list to_acknowledge;     /* to be acked */
    struct list to_free;            /* acked, and to be freed as others arrive */
    uint32_t holding_count;         /* deliveries with `holds_runs` */
    uint32_t parking_count;         /* failed deliveries whose parked copy is unconfirmed */
    uint64_t cumulative_held_count; /* deliveries that have ever been held for a copy */
    bool is_stopping;
};

void delivery_tracker_init(struct delivery_tracker *tracker, struct consumer *consumer,
                           struct reconnector *reconnector);
void delivery_tracker_release(struct delivery_tracker *tracker);

void delivery_tracker_receive(struct delivery_tracker *tracker, struct delivery *delivery);
/* Handles the `settled` tasks of the work queue and the outcomes of copies, writes the acks, and
 * admits the arrivals. */
void delivery_tracker_settle(struct delivery_tracker *tracker, struct list *settled, usec now);
/* Returns the number of copies without an outcome. */
uint32_t delivery_tracker_count_pending_copies(const struct delivery_tracker *tracker);
/* Counts the unacknowledged deliveries that are held for a copy. */
struct held_counts delivery_tracker_get_held_counts(const struct delivery_tracker *tracker);
/* No further redelivered message is coming, so those in the reorder buffer may run. */
void delivery_tracker_flush_reordered(struct delivery_tracker *tracker);
/* For a drained input, before its channel closes: starts to republish the messages that one more
 * requeue would put at risk. delivery_tracker_settle continues that. */
void delivery_tracker_prepare_close(struct delivery_tracker *tracker, usec now);
/* Counts the broker's consumer timeout as a failed attempt of the runs that can have caused it. */
void delivery_tracker_charge_timeout(struct delivery_tracker *tracker, usec now);
/* Call it when the channel is closed: the broker has requeued all unacknowledged deliveries. */
void delivery_tracker_disconnect(struct delivery_tracker *tracker, usec now);
