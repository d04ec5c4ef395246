/* Stored messages, by flow id. Errors are sticky: see database.h. */
#pragma once

#include "arena.h"
#include "database.h"
#include "process_locks.h"

#include <warren/plugin.h>

/* The maximum number of messages that one transaction claims, restores or discards. */
#define STORE_PAGE_SIZE 1000

struct stored_message {
    struct arena arena; /* owns the memory that the other members point to */
    warren_message message;
    const char *load_error; /* null unless the stored row is damaged */
    const char *source, *reason;
    int64_t flow;
    bool failed;
    uint32_t attempts;
    uint64_t failed_at;
};

static inline void stored_message_release(struct stored_message *stored)
{
    arena_release(&stored->arena);
}

int64_t store_add(struct database *database, int64_t flow, int64_t owner,
                  const warren_message *message);
bool store_load(struct database *database, int64_t id, struct stored_message *stored);
void store_remove(struct database *database, int64_t id);
void store_fail(struct database *database, int64_t id, uint32_t attempts, const char *reason);

/* Returns true if `flow` has unfinished messages without a live owner. */
bool store_has_unowned(struct database *database, int64_t flow, const struct process_lock *owner);
/* Assigns up to STORE_PAGE_SIZE of those messages to `owner`, oldest first, and appends their ids
 * (int64_t) to `ids`. */
void store_claim(struct database *database, int64_t flow, const struct process_lock *owner,
                 GArray *ids);
int64_t store_count_unfinished(struct database *database, int64_t flow);
int64_t store_count_failed(struct database *database, int64_t flow);
bool store_has_messages(struct database *database, int64_t flow);

/* Returns the ids (int64_t) of the flow's failed messages, or of all its messages, unsorted. */
GArray *store_list(struct database *database, int64_t flow, bool with_unfinished);
/* Returns false if message `id` is no longer failed. A null `body` keeps the stored body. */
bool store_restore(struct database *database, int64_t id, const warren_bytes *body);
/* Returns false if message `id` has left `flow`, or is unfinished and `even_unfinished` is
 * false. */
bool store_discard(struct database *database, int64_t id, int64_t flow, bool even_unfinished);
/* Returns false if message `id` no longer belongs to the flow `from`. */
bool store_move(struct database *database, int64_t id, int64_t from, int64_t to);
void store_move_all(struct database *database, int64_t from, int64_t to);
/* Moves only the messages that have failed, were restored, and have not been claimed since. */
void store_move_restored(struct database *database, int64_t from, int64_t to);
