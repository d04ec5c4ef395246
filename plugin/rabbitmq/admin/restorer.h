/* Publishes restored messages to their queue without making the broker drop others.
 *
 * A queue at its length limit drops its oldest messages and still confirms new ones, and AMQP
 * cannot see a limit that a policy sets. So a depth counts as safe only once the queue was seen to
 * have it. To go beyond that depth, the restorer keeps a snapshot of the oldest messages, publishes
 * no more than that at once, and counts again. If the queue did not grow, it parks the messages
 * that were pushed out, and stops.
 *
 * A count cannot distinguish a dropped message from a consumed one. So while consumers free
 * capacity, the restorer only refills it.
 */
#pragma once

#include "browser.h"

struct restorer {
    struct browser browser;       /* of the parking queue */
    struct connection connection; /* auxiliary, for the counts and the snapshot */
    struct queue_info queue;
    bool is_open;

    uint32_t safe_depth;
    usec last_change; /* when the depth last fell */
    bool is_growing;  /* every publish beyond `safe_depth` has so far shown in the count */

    struct list snapshot; /* deliveries that stand for the oldest messages of the queue */
    uint32_t snapshot_count;
    uint64_t snapshot_bytes;
    bool is_snapshot_unavailable;
    /* Messages that left the queue during a publish beyond `safe_depth`, while it had consumers. */
    struct list missing;
    uint32_t missing_count; /* with those that were not in the snapshot */

    bool is_stopped;
    struct error stop_reason;
};

/* Call it after browser_init, with `restorer->browser`. It connects for the first restore. */
void restorer_init(struct restorer *restorer);
/* Call it after the read. Fails if the last publishes pushed messages out of the queue. */
bool restorer_finish(struct restorer *restorer, struct error *error);
void restorer_release(struct restorer *restorer);
