/* How an input's parking queue is declared and checked.
 *
 * A policy's TTL, length limit or delivery limit applies to the parking queue too, and AMQP cannot
 * see it. So the queue dead-letters to the input's own queue, where a listener finds what was
 * removed and parks it again. Arguments for dead-lettering win over any policy.
 */
#pragma once

#include "queue_flag.h"
#include "topology.h"

/* The queue_flag of a listener that holds messages which a policy removed from the parking queue.
 */
#define HELD_FLAG_SUFFIX ".held"

/* It must not move, since `queue` points into it. */
struct parking_queue_config {
    struct queue_config queue;
    warren_field arguments[5];
};

/* The queue is replicated if its source is. */
void parking_queue_config_init(struct parking_queue_config *queue_config,
                               const struct config *config, enum queue_type source_type);

/* Whether these settings can come to park a message, short of a malformed one. */
bool parking_queue_is_expected(const struct config *config, const struct queue_info *source);
/* Finds the parking queue, and for a stream the one that restored messages go to; with
 * `topology->create` it creates them. Sets `is_usable`. If the user lacks a permission, that is no
 * failure, and `error` describes the risk. */
bool parking_queue_set_up(const struct topology_context *topology, const struct queue_info *source,
                          struct queue_info *info, bool *is_usable, struct error *error);
/* Reports the step, from the results of parking_queue_set_up. */
void parking_queue_report(const struct topology_context *topology, const struct queue_info *info,
                          bool is_usable, const struct error *error);
