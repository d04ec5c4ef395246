/* An output's message counts. The host's thread writes them, and any thread may read them. */
#pragma once

#include <stdatomic.h>
#include <warren/plugin.h>

#include "macros.h"

struct send_counters {
    atomic_uint_fast64_t accepted, confirmed, unconfirmed;
};

/* There is only one writer, so this needs no atomic addition. */
static inline void increment_counter(atomic_uint_fast64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static inline void send_counters_add_accepted(struct send_counters *counters)
{
    increment_counter(&counters->accepted);
}

static inline void send_counters_add_outcome(struct send_counters *counters,
                                             const warren_outcome *outcome)
{
    bool is_confirmed = outcome->outcome == WARREN_CONFIRMED || outcome->reply;
    increment_counter(is_confirmed ? &counters->confirmed : &counters->unconfirmed);
}

static inline void send_counters_get_health(struct send_counters *counters, warren_health *health)
{
    health->confirmed = atomic_load(&counters->confirmed);
    health->unconfirmed = atomic_load(&counters->unconfirmed);
    uint64_t accepted = atomic_load(&counters->accepted);
    health->unfinished = accepted - MIN(accepted, health->confirmed + health->unconfirmed);
}
