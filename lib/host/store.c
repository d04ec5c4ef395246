#include "store.h"

#include "message_json.h"

#define PAGE_SIZE_SQL G_STRINGIFY(STORE_PAGE_SIZE)

static const char *copy_text_column(struct arena *arena, sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return arena_copy_string(arena, text ? text : "");
}

static void collect_ids(struct database *database, sqlite3_stmt *rows, GArray *ids)
{
    while (database_step(database, rows)) {
        int64_t id = sqlite3_column_int64(rows, 0);
        g_array_append_val(ids, id);
    }
}

/* ---- Messages ---- */

int64_t store_add(struct database *database, int64_t flow, int64_t owner,
                  const warren_message *message)
{
    json_auto_t *json = message_head_to_json(message);
    g_autoptr(GString) head = g_string_sized_new(256);
    append_json(head, json, false);
    database_run(database, "INSERT INTO messages (flow, owner, head, body) VALUES (?, ?, ?, ?)",
                 "iitb", flow, owner, head->str, &message->body);
    return sqlite3_last_insert_rowid(database->handle);
}

static void read_row(sqlite3_stmt *row, struct stored_message *stored)
{
    struct arena *arena = &stored->arena;
    g_autoptr(GError) error = nullptr;
    json_auto_t *head =
        json_loads((const char *)sqlite3_column_text(row, 0), JSON_READ_FLAGS, nullptr);
    if (!message_from_json(head, arena, &stored->message, &error)) {
        stored->message = (warren_message){};
        stored->load_error =
            arena_format(arena, "its stored properties are damaged: %s", error->message);
    }
    const char *body = sqlite3_column_blob(row, 1);
    size_t size = (size_t)sqlite3_column_bytes(row, 1);
    stored->message.body = (warren_bytes){.data = arena_copy(arena, body, size), .size = size};
    stored->attempts = (uint32_t)sqlite3_column_int64(row, 2);
    stored->failed_at = (uint64_t)sqlite3_column_int64(row, 3);
    stored->reason = copy_text_column(arena, row, 4);
    stored->source = copy_text_column(arena, row, 5);
    stored->flow = sqlite3_column_int64(row, 6);
    stored->failed = sqlite3_column_int64(row, 7) < 0;
    if (!sqlite3_column_int(row, 8))
        stored->load_error = "its stored body is damaged";
    if (arena->failed)
        g_error("out of memory");
}

bool store_load(struct database *database, int64_t id, struct stored_message *stored)
{
    sqlite3_stmt *row = database_query(database,
                                       "SELECT head, body, attempts, failed_at, reason, source,"
                                       " flow, owner, trailer = 'end'"
                                       " FROM messages JOIN flows ON flows.id = flow"
                                       " WHERE messages.id = ?",
                                       "i", id);
    bool found = database_step(database, row);
    if (found) {
        read_row(row, stored);
        database_finish(database, row);
    }
    return found;
}

void store_remove(struct database *database, int64_t id)
{
    database_run(database, "DELETE FROM messages WHERE id = ?", "i", id);
}

void store_fail(struct database *database, int64_t id, uint32_t attempts, const char *reason)
{
    database_run(
        database,
        "UPDATE messages SET owner = -1, attempts = ?, failed_at = ?, reason = ? WHERE id = ?",
        "iiti", (int64_t)attempts, (int64_t)time(nullptr), reason, id);
}

/* ---- Unfinished messages ---- */

/* Returns the lowest owner id from `min_owner` on that has messages in `flow` and is not alive, or
 * -1. Id 0, which marks unclaimed messages, is never alive. */
static int64_t find_next_dead_owner(struct database *database, int64_t flow,
                                    const struct process_lock *owner, int64_t min_owner)
{
    for (;;) {
        int64_t other = database_run(database,
                                     "SELECT owner + 1 FROM messages WHERE flow = ? AND owner >= ?"
                                     " ORDER BY owner LIMIT 1",
                                     "ii", flow, min_owner) -
                        1;
        if (other <= 0 || !process_lock_is_owner_alive(owner, other))
            return other;
        min_owner = other + 1;
    }
}

bool store_has_unowned(struct database *database, int64_t flow, const struct process_lock *owner)
{
    return find_next_dead_owner(database, flow, owner, 0) >= 0;
}

void store_claim(struct database *database, int64_t flow, const struct process_lock *owner,
                 GArray *ids)
{
    for (int64_t dead = 0; (dead = find_next_dead_owner(database, flow, owner, dead + 1)) > 0;)
        database_run(database, "UPDATE messages SET owner = 0 WHERE flow = ? AND owner = ?", "ii",
                     flow, dead);
    guint first = ids->len;
    collect_ids(database,
                database_query(database,
                               "SELECT id FROM messages WHERE flow = ? AND owner = 0"
                               " ORDER BY id LIMIT " PAGE_SIZE_SQL,
                               "i", flow),
                ids);
    for (guint i = first; i < ids->len; i++)
        database_run(database, "UPDATE messages SET owner = ? WHERE id = ?", "ii", owner->id,
                     g_array_index(ids, int64_t, i));
}

int64_t store_count_unfinished(struct database *database, int64_t flow)
{
    return database_run(database, "SELECT count(*) FROM messages WHERE flow = ? AND owner >= 0",
                        "i", flow);
}

int64_t store_count_failed(struct database *database, int64_t flow)
{
    return database_run(database, "SELECT count(*) FROM messages WHERE flow = ? AND owner = -1",
                        "i", flow);
}

bool store_has_messages(struct database *database, int64_t flow)
{
    return database_run(database, "SELECT 1 FROM messages WHERE flow = ? LIMIT 1", "i", flow);
}

/* ---- The Queue Manager ---- */

GArray *store_list(struct database *database, int64_t flow, bool with_unfinished)
{
    GArray *ids = g_array_new(false, false, sizeof(int64_t));
    collect_ids(database,
                database_query(database, "SELECT id FROM messages WHERE flow = ? AND owner <= ?",
                               "ii", flow, with_unfinished ? INT64_MAX : (int64_t)-1),
                ids);
    return ids;
}

static bool has_changed_one_row(const struct database *database)
{
    return !database->error && sqlite3_changes(database->handle) == 1;
}

bool store_restore(struct database *database, int64_t id, const warren_bytes *body)
{
    if (body)
        database_run(database, "UPDATE messages SET body = ? WHERE id = ? AND owner = -1", "bi",
                     body, id);
    database_run(database, "UPDATE messages SET owner = 0 WHERE id = ? AND owner = -1", "i", id);
    return has_changed_one_row(database);
}

bool store_discard(struct database *database, int64_t id, int64_t flow, bool even_unfinished)
{
    database_run(database, "DELETE FROM messages WHERE id = ? AND flow = ? AND (owner = -1 OR ?)",
                 "iii", id, flow, (int64_t)even_unfinished);
    return has_changed_one_row(database);
}

bool store_move(struct database *database, int64_t id, int64_t from, int64_t to)
{
    database_run(database, "UPDATE messages SET flow = ? WHERE id = ? AND flow = ?", "iii", to, id,
                 from);
    return has_changed_one_row(database);
}

void store_move_all(struct database *database, int64_t from, int64_t to)
{
    database_run(database, "UPDATE messages SET flow = ? WHERE flow = ?", "ii", to, from);
}

void store_move_restored(struct database *database, int64_t from, int64_t to)
{
    database_run(database,
                 "UPDATE messages SET flow = ? WHERE flow = ? AND owner = 0 AND failed_at NOT NULL",
                 "ii", to, from);
}
