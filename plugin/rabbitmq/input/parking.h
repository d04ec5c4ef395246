/* An input's use of its parking queue: it parks failed messages, and parks again those that a
 * policy has removed from it. Used by the input's I/O thread alone.
 *
 * A removed message is held unacknowledged for a while, since the policy may remove it again at
 * once. It is published sooner if the Queue Manager is reading.
 */
#pragma once

#include "copy_publisher.h"
#include "parking_monitor.h"

struct parking {
    struct reconnector *reconnector; /* the input's */
    bool is_usable, has_warned;
    bool is_expected; /* the queue is declared at the start, and again if it is deleted */
    struct parking_queue_config queue_config;
    struct copy_publisher copies;
    struct parking_monitor *monitor; /* null until the queue is known to have a message */
    _Atomic uint32_t depth;          /* written by the monitor, and read on any thread */
    usec next_check;                 /* of whether it has one; NEVER while a check is under way */

    struct list held; /* of deliveries */
    uint32_t held_count, hold_level;
    uint64_t held_bytes;
    usec release_time; /* when they are published, or if there are none, when the last were */
    usec next_policy_warning;
};

void parking_init(struct parking *parking, struct reconnector *reconnector);
/* Frees the deliveries that are held or whose copy is pending. */
void parking_release(struct parking *parking);

/* On each connect: creates or upgrades the parking queue, and warns once if the user may not. */
bool parking_prepare(struct parking *parking, const struct topology_context *topology,
                     const struct queue_info *source, struct error *error);
/* The connection is lost, and the broker has the held messages again. */
void parking_disconnect(struct parking *parking);

/* Takes the delivery, unless parking is not possible. */
bool parking_begin(struct parking *parking, struct delivery *delivery);
/* Takes the delivery if it is a message that was removed from the parking queue. */
bool parking_hold_if_removed(struct parking *parking, struct delivery *delivery);
/* Publishes the held messages if that is due or `is_urgent`, and checks the queue. Call it only
 * while the input consumes. Returns when to call again. */
usec parking_update(struct parking *parking, bool is_urgent, usec now);
/* Handles a method on the connection's side channel, which the depth checks use. */
void parking_handle_side_method(struct parking *parking, const amqp_method_t *method);
/* Returns the next delivery whose copy has an outcome, or null. A removed message comes back only
 * once it is parked, or its connection is lost. */
struct delivery *parking_take_result(struct parking *parking, bool *is_parked, usec now);
