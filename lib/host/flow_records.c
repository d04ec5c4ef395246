#include "flow_records.h"

#include "store.h"

/* ---- Reading ---- */

static void free_record(gpointer data)
{
    struct flow_record *record = data;
    identity_release(&record->identity);
    g_free(record->position);
    g_free(record);
}

static char *copy_column(sqlite3_stmt *row, int column)
{
    return g_strdup((const char *)sqlite3_column_text(row, column));
}

static struct flow_record *read_record(sqlite3_stmt *row, const warren_plugin *plugin)
{
    struct flow_record *record = g_new(struct flow_record, 1);
    g_autofree char *servers = copy_column(row, 10);
    *record = (struct flow_record){.id = sqlite3_column_int64(row, 0),
                                   .sequence = sqlite3_column_int64(row, 1),
                                   .position = copy_column(row, 2),
                                   .identity = {.plugin = copy_column(row, 3),
                                                .source = copy_column(row, 4),
                                                .resource = copy_column(row, 5),
                                                .selector = copy_column(row, 6),
                                                .name = copy_column(row, 7),
                                                .path = copy_column(row, 8),
                                                .workflow_digest = copy_column(row, 9)}};
    if (servers && *servers)
        record->identity.servers = g_strsplit(servers, "\n", -1);
    else
        identity_complete(&record->identity, plugin);
    return record;
}

GPtrArray *flows_load(struct database *database, const warren_plugin *plugin)
{
    GPtrArray *records = g_ptr_array_new_with_free_func(free_record);
    sqlite3_stmt *rows = database_query(
        database,
        "SELECT id, sequence, position, plugin, source, resource, selector, name, path,"
        " workflow_digest, servers FROM flows ORDER BY sequence DESC, id DESC",
        "");
    while (database_step(database, rows))
        g_ptr_array_add(records, read_record(rows, plugin));
    return records;
}

char *flows_get_position(struct database *database, int64_t flow)
{
    char *position = nullptr;
    sqlite3_stmt *row =
        database_query(database, "SELECT position FROM flows WHERE id = ?", "i", flow);
    while (database_step(database, row))
        position = copy_column(row, 0);
    return position;
}

void flows_set_position(struct database *database, int64_t flow, const char *position)
{
    database_run(database, "UPDATE flows SET position = ? WHERE id = ?", "ti", position, flow);
}

/* ---- Matching ---- */

const struct flow_record *flows_find_by_id(const GPtrArray *records, int64_t id)
{
    for (guint i = 0; i < records->len; i++) {
        const struct flow_record *record = records->pdata[i];
        if (record->id == id)
            return record;
    }
    return nullptr;
}

/* An inexact match counts only if it is the single best one, and is not running: a flow that runs
 * has not been edited or moved. */
const struct flow_record *flows_find(const GPtrArray *records, const struct flow_identity *identity)
{
    const struct flow_record *best = nullptr;
    enum identity_match best_match = MATCH_NONE;
    for (guint i = 0; i < records->len; i++) {
        const struct flow_record *record = records->pdata[i];
        enum identity_match match = identity_compare(identity, &record->identity);
        if (match == MATCH_EXACT)
            return record;
        if (match == MATCH_NONE || match < best_match || process_locks_is_flow_running(record->id))
            continue;
        best = match > best_match ? record : nullptr;
        best_match = match;
    }
    return best;
}

bool flows_can_adopt(const GPtrArray *records, const struct flow_identity *identity,
                     const struct flow_record *record)
{
    if (record->identity.plugin || !identity_reads_same_messages(identity, &record->identity))
        return false;
    const struct flow_record *own_record = flows_find(records, identity);
    for (guint i = 0; i < records->len; i++) {
        const struct flow_record *other = records->pdata[i];
        if (other != own_record && other->identity.plugin &&
            identity_reads_same_messages(&other->identity, &record->identity))
            return false;
    }
    return true;
}

/* A position belongs to the reader that the resource names, so a new flow continues where the last
 * flow with that reader stopped. Two files that merely have the same name are different readers. */
static const char *find_inherited_position(const GPtrArray *records,
                                           const struct flow_identity *identity)
{
    const char *fallback_position = nullptr;
    for (guint i = 0; i < records->len; i++) {
        const struct flow_record *record = records->pdata[i];
        const struct flow_identity *other = &record->identity;
        if (!record->position || !identity_reads_same_messages(identity, other))
            continue;
        bool has_same_name = other->path && g_strcmp0(identity->name, other->name) == 0;
        if (other->plugin && !has_same_name)
            return record->position;
        /* Format 1 kept a position for each spelling of the server. */
        if (!other->plugin && strcmp(identity->source, other->source) == 0)
            return record->position;
        if (!other->plugin && !fallback_position)
            fallback_position = record->position;
    }
    return fallback_position;
}

/* ---- Registering ---- */

/* Servers that were ever listed together are one cluster. */
static char *join_servers(const struct flow_identity *identity, const struct flow_record *record)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)identity->servers);
    for (char **server = record ? record->identity.servers : nullptr; server && *server; server++)
        if (!g_strv_contains((const char *const *)identity->servers, *server))
            g_strv_builder_add(builder, *server);
    g_auto(GStrv) servers = g_strv_builder_end(builder);
    return g_strjoinv("\n", servers);
}

static int64_t write_record(struct database *database, const GPtrArray *records,
                            const struct flow_identity *identity,
                            const struct flow_record *own_record)
{
    g_autofree char *servers = join_servers(identity, own_record);
    int64_t id =
        own_record
            ? own_record->id
            : database_run(database,
                           "INSERT INTO flows (source, position) VALUES (?, ?) RETURNING id", "tt",
                           identity->source, find_inherited_position(records, identity));
    database_run(database,
                 "UPDATE flows SET plugin = ?, source = ?, resource = ?, selector = ?, servers = ?,"
                 " name = ?, path = ?, workflow_digest = coalesce(?, workflow_digest),"
                 " sequence = (SELECT max(sequence) + 1 FROM flows) WHERE id = ?",
                 "tttttttti", identity->plugin, identity->source, identity->resource,
                 identity->selector, servers, identity->name, identity->path,
                 identity->workflow_digest, id);
    return id;
}

/* `warren listen` has no name, so what is restored for it is restored to its queue, as a parked
 * message is: it runs in the next flow that reads that queue. */
static bool is_idle_listener_of_queue(const struct flow_record *record,
                                      const struct flow_identity *identity)
{
    const struct flow_identity *recorded = &record->identity;
    return recorded->plugin && !recorded->path && !*recorded->selector &&
           identity_reads_same_messages(identity, recorded) &&
           !process_locks_is_flow_running(record->id);
}

int64_t flows_register(struct database *database, const GPtrArray *records,
                       const struct flow_identity *identity, bool adopt)
{
    const struct flow_record *own_record = flows_find(records, identity);
    int64_t id = write_record(database, records, identity, own_record);
    for (guint i = 0; i < records->len; i++) {
        const struct flow_record *record = records->pdata[i];
        /* The flow ran against two nodes in turn, which now prove to be one cluster. */
        bool is_duplicate = record != own_record &&
                            (identity->workflow_digest || !*identity->selector) &&
                            identity_compare(identity, &record->identity) == MATCH_EXACT &&
                            !process_locks_is_flow_running(record->id);
        if (is_duplicate || (adopt && flows_can_adopt(records, identity, record)))
            store_move_all(database, record->id, id);
        else if (adopt && record != own_record && is_idle_listener_of_queue(record, identity))
            store_move_restored(database, record->id, id);
    }
    return id;
}
