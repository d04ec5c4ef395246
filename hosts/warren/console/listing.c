#include "listing.h"

#include "clock.h"

enum { MAX_CACHED_LISTINGS = 32, CLOCK_POLL_INTERVAL = 10 * MILLISECOND };

/* ---- Listed runs ---- */

/* The result borrows the id of `failure`. */
static struct listed_run identify_run(const struct failure *failure)
{
    const warren_entry *entry = failure->entry;
    g_autoptr(GBytes) body =
        g_bytes_new_static(entry->message->body.data, entry->message->body.size);
    return (struct listed_run){.id = entry->id,
                               .failed_at = entry->failed_at,
                               .attempts = entry->attempts,
                               .content_hash = g_bytes_hash(body) ^ g_str_hash(entry->reason),
                               .is_stored = failure->source != nullptr};
}

static guint hash_run(gconstpointer run)
{
    return g_str_hash(((const struct listed_run *)run)->id);
}

static gboolean runs_are_equal(gconstpointer left, gconstpointer right)
{
    const struct listed_run *a = left, *b = right;
    return strcmp(a->id, b->id) == 0 && a->failed_at == b->failed_at &&
           a->attempts == b->attempts && a->content_hash == b->content_hash &&
           a->is_stored == b->is_stored;
}

/* ---- Listings ---- */

struct listing *listing_new(const char *file)
{
    struct listing *listing = g_atomic_rc_box_new(struct listing);
    *listing = (struct listing){.id = g_uuid_string_random(),
                                .file = g_strdup(file),
                                .runs = g_array_new(false, false, sizeof(struct listed_run)),
                                .run_ids = g_string_chunk_new(4096)};
    return listing;
}

static void clear_listing(gpointer data)
{
    struct listing *listing = data;
    g_string_chunk_free(listing->run_ids);
    g_array_unref(listing->runs);
    g_free(listing->file);
    g_free(listing->id);
}

void listing_unref(struct listing **listing)
{
    if (*listing)
        g_atomic_rc_box_release_full(g_steal_pointer(listing), clear_listing);
}

void listing_append(struct listing *listing, const struct failure *failure)
{
    struct listed_run run = identify_run(failure);
    run.id = g_string_chunk_insert(listing->run_ids, run.id);
    g_array_append_val(listing->runs, run);
    listing->last_failed_at = MAX(listing->last_failed_at, run.failed_at);
}

/* ---- The cache ---- */

/* `failed_at` has a resolution of one second. Once that second is over, a listed run that is
 * restored and fails again gets a different `failed_at`. */
static void wait_for_later_second(const struct listing *listing)
{
    time_t now = time(nullptr);
    while (listing->last_failed_at >= (uint64_t)now && time(nullptr) == now)
        g_usleep(CLOCK_POLL_INTERVAL);
}

static void evict_listings(struct listing_cache *cache, guint max_count)
{
    while (cache->listings.length > max_count) {
        struct listing *oldest = g_queue_pop_tail(&cache->listings);
        listing_unref(&oldest);
    }
}

void listing_cache_publish(struct listing_cache *cache, struct listing *listing)
{
    wait_for_later_second(listing);
    g_mutex_lock(&cache->mutex);
    g_queue_push_head(&cache->listings, g_atomic_rc_box_acquire(listing));
    evict_listings(cache, MAX_CACHED_LISTINGS);
    g_mutex_unlock(&cache->mutex);
}

static gint compare_listing_id(gconstpointer listing, gconstpointer id)
{
    return g_strcmp0(((const struct listing *)listing)->id, id);
}

struct listing *listing_cache_find(struct listing_cache *cache, const char *id)
{
    struct listing *listing = nullptr;
    g_mutex_lock(&cache->mutex);
    GList *link = g_queue_find_custom(&cache->listings, id, compare_listing_id);
    if (link) {
        g_queue_unlink(&cache->listings, link);
        g_queue_push_head_link(&cache->listings, link);
        listing = g_atomic_rc_box_acquire(link->data);
    }
    g_mutex_unlock(&cache->mutex);
    return listing;
}

void listing_cache_release(struct listing_cache *cache)
{
    evict_listings(cache, 0);
}

/* ---- Selections ---- */

void selection_init(struct selection *selection)
{
    *selection =
        (struct selection){.indexes = g_hash_table_new_full(hash_run, runs_are_equal, nullptr,
                                                            (GDestroyNotify)g_queue_free),
                           .stored_ids = g_hash_table_new(g_str_hash, g_str_equal)};
}

void selection_release(struct selection *selection)
{
    g_hash_table_unref(selection->stored_ids);
    g_hash_table_unref(selection->indexes);
}

void selection_add(struct selection *selection, const struct listing *listing, guint index)
{
    struct listed_run *run = &g_array_index(listing->runs, struct listed_run, index);
    GQueue *indexes = g_hash_table_lookup(selection->indexes, run);
    if (!indexes) {
        indexes = g_queue_new();
        g_hash_table_insert(selection->indexes, run, indexes);
    }
    g_queue_push_tail(indexes, GUINT_TO_POINTER(index));
    if (run->is_stored)
        g_hash_table_add(selection->stored_ids, (gpointer)run->id);
    selection->has_parked |= !run->is_stored;
    selection->remaining_count++;
}

bool selection_take(struct selection *selection, const struct failure *failure, guint *index)
{
    struct listed_run run = identify_run(failure);
    GQueue *indexes = g_hash_table_lookup(selection->indexes, &run);
    if (!indexes || g_queue_is_empty(indexes))
        return false;
    *index = GPOINTER_TO_UINT(g_queue_pop_head(indexes));
    selection->remaining_count--;
    return true;
}
