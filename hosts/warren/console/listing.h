/* A listing is the fixed sequence of failed runs that one query of the Queue Manager matched. Its
 * pages, restores and deletes all address it by index, so none reaches a run outside it. */
#pragma once

#include "failed_messages.h"

/* One failure of one message. A restored message keeps its id, so the id alone does not distinguish
 * a listed failure from the next one. */
struct listed_run {
    const char *id;
    uint64_t failed_at;
    uint32_t attempts;
    guint content_hash; /* of the reason and the body */
    bool is_stored;
};

/* Reference-counted, and immutable once it is published. */
struct listing {
    char *id;
    char *file;   /* of the flow; null for the stored runs of all flows */
    GArray *runs; /* of struct listed_run */
    GStringChunk *run_ids;
    uint64_t last_failed_at;
};

struct listing *listing_new(const char *file);
/* Drops the reference in `*listing`, which may be null. */
void listing_unref(struct listing **listing);
void listing_append(struct listing *listing, const struct failure *failure);

/* The most recently used listings. Thread-safe; zero is its initial state. */
struct listing_cache {
    GMutex mutex;
    GQueue listings;
};

/* Adds a reference to `listing`. Blocks for up to a second. */
void listing_cache_publish(struct listing_cache *cache, struct listing *listing);
/* Returns a new reference, or null if `id` is unknown or has been evicted. */
struct listing *listing_cache_find(struct listing_cache *cache, const char *id);
void listing_cache_release(struct listing_cache *cache);

/* The runs of a listing that a query has not found yet. The listing must outlive it. */
struct selection {
    GHashTable *indexes; /* struct listed_run to GQueue of indexes: identical runs share a key */
    GHashTable *stored_ids;
    guint remaining_count;
    bool has_parked;
};

void selection_init(struct selection *selection);
void selection_release(struct selection *selection);
/* `index` must be within `listing`, and be added only once. */
void selection_add(struct selection *selection, const struct listing *listing, guint index);
/* If `failure` is selected, removes it from the selection and sets `index`. */
bool selection_take(struct selection *selection, const struct failure *failure, guint *index);
