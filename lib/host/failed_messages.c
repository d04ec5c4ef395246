#include "failed_messages.h"

#include <inttypes.h>

#include "history.h"
#include "store.h"

enum { MAX_RECORDED_ID_COUNT = 1000 };

static uint32_t filter_and_visit(struct failure_query *query, const struct failure *failure)
{
    const warren_entry *entry = failure->entry;
    query->seen_count++;
    if (query->on_progress)
        query->on_progress(query);
    /* A message with an unknown `failed_at` matches no age filter. */
    bool has_age_filter = query->not_before != INT64_MIN || query->not_after != INT64_MAX;
    int64_t time = (int64_t)entry->failed_at;
    if ((has_age_filter && (!time || time < query->not_before || time > query->not_after)) ||
        (query->reason && !strcasestr(entry->reason, query->reason)) ||
        (query->cause_id &&
         strcmp(failure_get_cause_id(entry->reason).text, query->cause_id) != 0) ||
        (query->search && !failure_matches_search(entry, query->search)) ||
        (query->ids && !g_hash_table_remove(query->ids, entry->id)))
        return WARREN_KEEP;
    query->visited_count++;
    uint32_t action = query->visit(query, failure);
    if ((action == WARREN_RESTORE || action == WARREN_DISCARD) &&
        json_array_size(query->acted_ids) < MAX_RECORDED_ID_COUNT)
        json_array_append_new(query->acted_ids, json_string(entry->id));
    query->ended = action == WARREN_KEEP_THE_REST || (query->ids && !g_hash_table_size(query->ids));
    return action;
}

/* ---- Stored ---- */

/* The open store, as the flow of one input sees it. */
struct store_view {
    struct database database;
    struct flow_identity storage;
    const struct flow_identity *identity; /* null without an input */
    GPtrArray *records;                   /* null if there is no store */
    const struct flow_record *own_record; /* may be null */
};

static void store_view_close(struct store_view *view)
{
    g_clear_pointer(&view->records, g_ptr_array_unref);
    identity_release(&view->storage);
    database_close(&view->database);
}

static bool store_view_identify(struct store_view *view, const struct flow_input *input)
{
    view->identity = input ? &view->storage : nullptr;
    if (!input)
        return true;
    return identity_from_input(&view->storage, input);
}

static bool store_view_open(struct store_view *view, const struct flow_input *input, GError **error)
{
    if (!database_open(&view->database, error))
        return false;
    view->records = flows_load(&view->database, input ? input->plugin : nullptr);
    view->own_record = input ? flows_find(view->records, view->identity) : nullptr;
    return database_check(&view->database, error);
}

/* Settings cover every flow that reads their queue. A flow file covers its own runs, and those
 * that `warren listen` or format 1 stored from its queue without naming a flow. */
static bool covers_record(const struct store_view *view, const struct flow_record *record)
{
    if (!view->identity || record == view->own_record)
        return true;
    if (!view->identity->path && !record->identity.plugin)
        return identity_has_same_input(view->identity, &record->identity);
    return identity_reads_same_messages(view->identity, &record->identity) &&
           (!view->identity->path || !record->identity.path);
}

/* Omits the format 1 sources that the flow will adopt when it starts. */
static GPtrArray *find_unassigned(struct store_view *view)
{
    GPtrArray *groups = unassigned_find(&view->database, view->records, view->identity);
    for (guint i = groups->len; view->identity && i-- > 0;) {
        const struct unassigned_group *group = groups->pdata[i];
        if (flows_can_adopt(view->records, view->identity,
                            flows_find_by_id(view->records, group->id)))
            g_ptr_array_remove_index(groups, i);
    }
    return groups;
}

static void report_unfinished(const struct failure_query *query, struct store_view *view)
{
    g_autoptr(GPtrArray) groups = find_unassigned(view);
    g_autoptr(GHashTable) reported = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < groups->len; i++) {
        struct unassigned_group *group = groups->pdata[i];
        query->on_unassigned(group);
        g_hash_table_add(reported, &group->id);
    }
    for (guint i = 0; i < view->records->len; i++) {
        const struct flow_record *record = view->records->pdata[i];
        int64_t count = store_count_unfinished(&view->database, record->id);
        if (count && !g_hash_table_contains(reported, &record->id))
            query->on_unfinished(record, count);
    }
}

static void append_ids(GArray *ids, struct store_view *view, int64_t flow, bool with_unfinished)
{
    g_autoptr(GArray) flow_ids = store_list(&view->database, flow, with_unfinished);
    g_array_append_vals(ids, flow_ids->data, flow_ids->len);
}

static int compare_ids(const void *left, const void *right)
{
    int64_t left_id = *(const int64_t *)left, right_id = *(const int64_t *)right;
    return (left_id > right_id) - (left_id < right_id);
}

/* Returns the ids to visit, oldest first. Messages that fail during the query are not included. */
static GArray *list_ids(const struct failure_query *query, struct store_view *view)
{
    GArray *ids = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GPtrArray) groups = query->unassigned ? find_unassigned(view) : nullptr;
    for (guint i = 0; groups && i < groups->len; i++)
        append_ids(ids, view, ((struct unassigned_group *)groups->pdata[i])->id, true);
    for (guint i = 0; !groups && i < view->records->len; i++) {
        const struct flow_record *record = view->records->pdata[i];
        if (covers_record(view, record))
            append_ids(ids, view, record->id, false);
    }
    g_array_sort(ids, compare_ids);
    return ids;
}

struct decision {
    uint32_t action;
    const struct flow_record *record;
};

static struct decision visit_stored(struct failure_query *query, struct store_view *view,
                                    int64_t id)
{
    char name[24];
    [[gnu::cleanup(stored_message_release)]] struct stored_message stored = {};
    g_snprintf(name, sizeof name, "%" PRId64, id);
    if ((query->ids && !g_hash_table_contains(query->ids, name)) ||
        !store_load(&view->database, id, &stored))
        return (struct decision){.action = WARREN_KEEP};
    const struct flow_record *record = flows_find_by_id(view->records, stored.flow);
    if (!record || (!stored.failed && !query->unassigned))
        return (struct decision){.action = WARREN_KEEP};
    warren_entry entry = {.size = sizeof entry,
                          .attempts = stored.attempts,
                          .id = name,
                          .reason = stored.reason,
                          .failed_at = stored.failed_at,
                          .message = &stored.message};
    struct failure failure = {.entry = &entry,
                              .place = "stored",
                              .source = stored.source,
                              .flow = record->identity.name,
                              .record_id = record->id,
                              .is_unfinished = !stored.failed};
    return (struct decision){.action = filter_and_visit(query, &failure), .record = record};
}

/* A run that is restored through a flow file runs in that flow, unless the `warren listen` that
 * stored it is still running. `*flow` caches the flow's record id for the transaction. */
static bool restore_stored(const struct failure_query *query, struct store_view *view, int64_t id,
                           const struct flow_record *record, int64_t *flow)
{
    struct database *database = &view->database;
    if (!store_restore(database, id, query->body.data ? &query->body : nullptr))
        return false;
    if (!view->identity || !view->identity->path || record == view->own_record ||
        process_locks_is_flow_running(record->id))
        return true;
    if (!*flow) {
        g_autoptr(GPtrArray) records = flows_load(database, query->input->plugin);
        *flow = flows_register(database, records, view->identity, false);
    }
    store_move(database, id, record->id, *flow);
    return true;
}

/* All visits precede the transaction, so that a slow reader of their output never holds the store's
 * lock. */
static bool process_page(struct failure_query *query, struct store_view *view, const int64_t *ids,
                         guint count, GError **error)
{
    struct database *database = &view->database;
    struct decision decisions[STORE_PAGE_SIZE] = {};
    bool has_changes = false;
    for (guint i = 0; i < count && !query->ended; i++) {
        decisions[i] = visit_stored(query, view, ids[i]);
        has_changes |=
            decisions[i].action == WARREN_RESTORE || decisions[i].action == WARREN_DISCARD;
    }
    if (!has_changes)
        return database_check(database, error);

    uint64_t restored = 0, discarded = 0;
    int64_t flow = 0;
    database_begin(database);
    for (guint i = 0; i < count; i++) {
        if (decisions[i].action == WARREN_RESTORE)
            restored += restore_stored(query, view, ids[i], decisions[i].record, &flow);
        else if (decisions[i].action == WARREN_DISCARD)
            discarded +=
                store_discard(database, ids[i], decisions[i].record->id, query->unassigned);
    }
    database_reclaim(database);
    if (!database_end(database, error))
        return false;
    query->restored_count += restored;
    query->discarded_count += discarded;
    if (restored)
        process_locks_notify();
    return true;
}

static bool iterate_stored(struct failure_query *query, struct store_view *view, GError **error)
{
    if (!store_view_open(view, query->input, error))
        return false;
    if (query->on_unassigned)
        report_unfinished(query, view);
    g_autoptr(GArray) ids = list_ids(query, view);
    for (guint first = 0; first < ids->len && !query->ended; first += STORE_PAGE_SIZE)
        if (!process_page(query, view, &g_array_index(ids, int64_t, first),
                          MIN(ids->len - first, STORE_PAGE_SIZE), error))
            return false;
    return database_check(&view->database, error);
}

GPtrArray *failures_list_unassigned(const struct flow_input *input, GError **error)
{
    [[gnu::cleanup(store_view_close)]] struct store_view view = {};
    if (!store_view_identify(&view, input)) {
        host_error_set(error, "the settings of the flow are invalid");
        return nullptr;
    }
    if (!database_exists())
        return g_ptr_array_new();
    if (!store_view_open(&view, input, error))
        return nullptr;
    g_autoptr(GPtrArray) groups = find_unassigned(&view);
    return database_check(&view.database, error) ? g_steal_pointer(&groups) : nullptr;
}

/* ---- Parked ---- */

/* The query whose `browse` call blocks this thread. The context of `warren_browse.visit` cannot
 * carry it, because that is `host->context`, which belongs to the caller. */
static thread_local struct failure_query *browsing_query;

static uint32_t visit_parked(void *, const warren_entry *entry)
{
    struct failure_query *query = browsing_query;
    return query->ended
               ? WARREN_KEEP_THE_REST
               : filter_and_visit(query, &(struct failure){.entry = entry, .place = "parked"});
}

static uint32_t iterate_parked(struct failure_query *query)
{
    const struct flow_input *input = query->input;
    warren_browse browse = {.size = sizeof browse,
                            .place = WARREN_PARKED,
                            .limit = UINT64_MAX,
                            .body = query->body,
                            .visit = visit_parked};
    /* Stored messages prove that the queue name is not misspelt. */
    browse.flags = query->seen_count ? WARREN_BROWSE_MISSING_OK : 0;
    browsing_query = query;
    uint32_t status = input->plugin->browse(input->config, input->host, &browse);
    browsing_query = nullptr;
    query->parked_count = browse.depth;
    query->restored_count += browse.restored;
    query->discarded_count += browse.discarded;
    return status;
}

/* ---- The query ---- */

static void record_action(const struct failure_query *query, const struct flow_identity *identity,
                          const char *action, uint64_t count)
{
    if (!count)
        return;
    g_autofree char *description = identity ? identity_describe(identity) : nullptr;
    g_autofree char *flow = description ? g_utf8_make_valid(description, -1) : nullptr;
    g_autofree char *digest =
        query->body.data
            ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)query->body.data,
                                          query->body.size)
            : nullptr;
    json_auto_t *record =
        json_pack("{ss ss* ss* sI sO ss*}", "action", action, "interface", query->interface, "flow",
                  flow, "count", (json_int_t)count, "ids", query->acted_ids, "body-sha256", digest);
    g_autoptr(GError) error = nullptr;
    if (!history_append(record, &error) && query->on_history_error)
        query->on_history_error(error);
}

uint32_t failure_query_run(struct failure_query *query, GError **store_error)
{
    [[gnu::cleanup(store_view_close)]] struct store_view view = {};
    if (!store_view_identify(&view, query->input))
        return WARREN_BAD_SETTINGS;
    json_auto_t *acted_ids = json_array();
    query->acted_ids = acted_ids;
    bool store_failed = database_exists() && !iterate_stored(query, &view, store_error);
    bool visits_parked = query->input && !query->unassigned && !query->ended;
    uint32_t status = visits_parked ? iterate_parked(query) : WARREN_OK;
    record_action(query, view.identity, query->body.data ? "edit" : "restore",
                  query->restored_count);
    record_action(query, view.identity, "delete", query->discarded_count);
    query->acted_ids = nullptr;
    return status == WARREN_OK && store_failed ? WARREN_ERROR : status;
}
