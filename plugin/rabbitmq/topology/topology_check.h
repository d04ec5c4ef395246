/* Predicts whether topology_set_up() and the connector will work, without changing anything.
 *
 * A step fails only if the connector would not work. What only a run can show is unverified.
 */
#pragma once

#include "topology.h"

struct topology_prediction {
    struct exchange_info exchange;
    struct queue_info queue;
    bool is_key_unverified; /* a topic permission refuses some keys, and the key is not fixed */
};

/* Reports the steps of the exchange and the queue. `topology->create` must be false. */
bool topology_check(const struct topology_context *topology, struct topology_prediction *prediction,
                    struct error *error);
/* Reports STEP_ROUTING, unless it is certain that messages are routed. On failure, the caller
 * reports that step. */
bool topology_check_routing(const struct topology_context *topology,
                            const struct topology_prediction *prediction, struct error *error);
