/* Remembers what is known of messages whose connection was lost, for their redelivery. It is a
 * cache of fixed size, keyed by fingerprint: a collision only forgets an entry. */
#pragma once

#include "delivery.h"

struct delivery_history {
    uint32_t failure_count;
    bool is_timed_out;            /* the last failure was the broker's consumer timeout */
    bool is_redelivery_explained; /* the message did not cause the loss of its connection */
};

/* Zeroed, it is empty. */
struct attempt_cache {
    struct attempt_cache_entry *entries;
};

void attempt_cache_store(struct attempt_cache *attempt_cache, const struct delivery *delivery,
                         struct delivery_history history);
/* Removes and returns the entry; zeroed if there is none. */
struct delivery_history attempt_cache_take(struct attempt_cache *attempt_cache,
                                           const struct delivery *delivery);
void attempt_cache_release(struct attempt_cache *attempt_cache);
