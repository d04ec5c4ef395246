#include "attempt_cache.h"

#include <stdlib.h>

enum { SLOT_COUNT = 4093 };

struct attempt_cache_entry {
    uint64_t fingerprint;
    struct delivery_history history;
};

void attempt_cache_store(struct attempt_cache *attempt_cache, const struct delivery *delivery,
                         struct delivery_history history)
{
    if (!history.failure_count && !history.is_redelivery_explained)
        return;
    if (!attempt_cache->entries)
        attempt_cache->entries = calloc(SLOT_COUNT, sizeof *attempt_cache->entries);
    uint64_t fingerprint = delivery_get_fingerprint(delivery);
    if (!attempt_cache->entries)
        return;
    /* A run that outlives its connection ends after later deliveries of the same message. */
    struct attempt_cache_entry *entry = &attempt_cache->entries[fingerprint % SLOT_COUNT];
    if (entry->fingerprint != fingerprint || entry->history.failure_count <= history.failure_count)
        *entry = (struct attempt_cache_entry){.fingerprint = fingerprint, .history = history};
}

struct delivery_history attempt_cache_take(struct attempt_cache *attempt_cache,
                                           const struct delivery *delivery)
{
    struct delivery_history history = {};
    /* A stream never marks what it sends again. */
    if (!attempt_cache->entries || !(delivery->redelivered || delivery->offset >= 0))
        return history;
    uint64_t fingerprint = delivery_get_fingerprint(delivery);
    struct attempt_cache_entry *entry = &attempt_cache->entries[fingerprint % SLOT_COUNT];
    if (entry->fingerprint == fingerprint) {
        history = entry->history;
        *entry = (struct attempt_cache_entry){};
    }
    return history;
}

void attempt_cache_release(struct attempt_cache *attempt_cache)
{
    free(attempt_cache->entries);
}
