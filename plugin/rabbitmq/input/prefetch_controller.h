/* Decides the prefetch of an input's consumer, and when the consumer is replaced or cancelled. It
 * does no I/O, takes no lock and reads no clock: observations and the time go in, and decisions
 * come out.
 *
 * The prefetch of a running consumer cannot change, so a new consumer (a generation) replaces it.
 * Deliveries of the old one can still be acknowledged, and do not count against the new one. That
 * is also how messages held for a retry are kept from using up the window.
 *
 * A quorum queue requeues, out of order, the messages in transit to a cancelled consumer. So a
 * consumer is replaced only when its window is full, and acks are withheld briefly to fill it.
 */
#pragma once

#include "execution_config.h"
#include "work_queue_snapshot.h"

/* A message that has waited this long, beyond `batch_wait`, shows that the workflow is slower. */
constexpr usec SLOWDOWN_TIMEOUT = SECOND;
/* If a window does not fill in this time, the queue is empty and the window is large enough. */
constexpr usec FILL_TIMEOUT = 50 * MILLISECOND;
/* After this long without traffic, no message is assumed to be in transit to the consumer. */
constexpr usec TRANSIT_TIMEOUT = 100 * MILLISECOND;
/* After this long without a redelivered message, no more are expected. */
constexpr usec REDELIVERY_TIMEOUT = SECOND;

struct prefetch_config {
    const struct execution_config *execution;
    uint32_t fixed_prefetch; /* the `prefetch` setting; 0 to use the estimate */
    bool auto_ack;
    bool is_stream, may_be_quorum, is_single_active; /* of the queue */
    bool is_replaceable;                             /* the queue allows a change of consumer */
};

/* Only the functions below write its members. */
struct prefetch_controller {
    struct prefetch_config config;
    uint32_t prefetch;
    uint32_t unacked_count;    /* deliveries of the current generation */
    usec fill_deadline;        /* unless 0, acks are withheld until this time */
    usec next_fill_time;       /* acks are not withheld again before this time */
    usec last_fetch_time;      /* of the generation's start, or of its last redelivered message */
    uint64_t retry_hold_count; /* its value when the current generation was requested */
    bool is_ending;            /* the last generation is cancelled */
    bool is_redelivering;      /* the last delivery had a delivery count */
    bool has_redeliveries;     /* a delivery on this connection had one */
};

/* Unacknowledged messages outside the work queue, which are held for a copy. */
struct held_counts {
    uint32_t count;
    uint64_t bytes;
    uint64_t cumulative_count; /* since the input was opened */
};

struct prefetch_observation {
    const struct work_queue_snapshot *snapshot;
    struct held_counts held;
    uint32_t estimated_window;
    usec last_traffic_time; /* of the connection's last read or write */
    bool is_cancelling;     /* a basic.cancel is unanswered */
};

enum prefetch_action {
    PREFETCH_KEEP,
    PREFETCH_REPLACE,             /* start a generation with the controller's new `prefetch` */
    PREFETCH_REPLACE_AND_REQUEUE, /* also requeue the older deliveries that have not started */
    PREFETCH_CANCEL,              /* cancel the consumer, and start no other */
    PREFETCH_END_FETCH,           /* no more redelivered messages will arrive */
};

struct prefetch_decision {
    enum prefetch_action action;
    usec deadline; /* when to decide again if nothing happens, or NEVER */
};

/* ---- Events ---- */

/* Call it for each connection. `controller` is zeroed before the first. */
void prefetch_controller_start(struct prefetch_controller *controller,
                               const struct prefetch_config *config);
/* Call it for each basic.consume. */
void prefetch_controller_begin_generation(struct prefetch_controller *controller, usec now);

/* For a delivery of the current generation: `change` is 1 on arrival, and -1 when it is settled. */
static inline void prefetch_controller_add_unacked(struct prefetch_controller *controller,
                                                   int change)
{
    controller->unacked_count += (uint32_t)change;
}

static inline void prefetch_controller_record_arrival(struct prefetch_controller *controller,
                                                      bool is_redelivered, usec now)
{
    controller->is_redelivering = is_redelivered;
    if (is_redelivered) {
        controller->has_redeliveries = true;
        controller->last_fetch_time = now;
    }
}

/* ---- Decisions ---- */

/* Returns the time until which acks are withheld to fill the window, or 0. */
usec prefetch_controller_update_fill(struct prefetch_controller *controller, bool is_stopping,
                                     usec now);
/* Returns true if the workflow has become too slow for the window. The caller must then restart the
 * estimator and update `estimated_window` before prefetch_controller_update(). */
bool prefetch_controller_has_slowdown(const struct prefetch_controller *controller,
                                      const struct prefetch_observation *observation, usec now);
struct prefetch_decision prefetch_controller_update(struct prefetch_controller *controller,
                                                    const struct prefetch_observation *observation,
                                                    usec now);
/* Replaces prefetch_controller_update() while `buffered_count` redelivered messages wait in the
 * reorder buffer for the remaining ones. */
struct prefetch_decision
prefetch_controller_fetch_redelivered(struct prefetch_controller *controller,
                                      uint32_t buffered_count, bool is_cancelling, usec now);

/* Returns true if the socket must not be read, to bound memory. */
bool prefetch_controller_should_pause_reading(const struct prefetch_controller *controller,
                                              const struct work_queue_snapshot *snapshot);
/* Returns true if a stop must cancel the consumer before any further ack is sent. That ack would
 * fetch a message, possibly at its delivery limit, which the close then requeues unseen. */
bool prefetch_controller_must_cancel_first(const struct prefetch_controller *controller);
/* Returns true if the broker can deliver no more until a message is acknowledged. */
bool prefetch_controller_is_window_full(const struct prefetch_controller *controller);
/* Returns true if the channel may close. With `auto_ack`, a message in transit would be lost. */
bool prefetch_controller_may_close(const struct prefetch_controller *controller,
                                   bool is_cancelling);
