#include "unassigned_messages.h"

#include <inttypes.h>

#include "store.h"

/* ---- Finding ---- */

static void free_group(gpointer data)
{
    struct unassigned_group *group = data;
    g_free(group->description);
    g_free(group);
}

static bool is_superseded(const GPtrArray *records, const struct flow_record *record)
{
    for (guint i = 0; records->pdata[i] != record; i++) {
        const struct flow_record *later = records->pdata[i];
        if (identity_has_same_file(&later->identity, &record->identity))
            return true;
    }
    return false;
}

static bool is_unassigned(const GPtrArray *records, const struct flow_record *record,
                          const struct flow_identity *identity)
{
    const struct flow_identity *recorded = &record->identity;
    if (!recorded->plugin)
        return true;
    if (!recorded->path)
        return identity && identity_has_same_resource(identity, recorded);
    return (identity && identity_has_same_file(identity, recorded)) ||
           identity_file_is_gone(recorded) || is_superseded(records, record);
}

GPtrArray *unassigned_find(struct database *database, const GPtrArray *records,
                           const struct flow_identity *identity)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(free_group);
    const struct flow_record *own_record = identity ? flows_find(records, identity) : nullptr;
    for (guint i = 0; i < records->len; i++) {
        const struct flow_record *record = records->pdata[i];
        bool same_resource = identity && identity_has_same_resource(identity, &record->identity);
        bool has_position =
            same_resource && record->position && own_record && !own_record->position;
        if (record == own_record || (!has_position && !store_has_messages(database, record->id)) ||
            !is_unassigned(records, record, identity) || process_locks_is_flow_running(record->id))
            continue;
        struct unassigned_group *group = g_new(struct unassigned_group, 1);
        *group = (struct unassigned_group){
            .id = record->id,
            .description = identity_describe(&record->identity),
            .unfinished_count = store_count_unfinished(database, record->id),
            .failed_count = store_count_failed(database, record->id),
            .is_related =
                same_resource || (identity && identity_has_same_file(identity, &record->identity)),
            .has_position = has_position,
        };
        g_ptr_array_add(groups, group);
    }
    return groups;
}

char *unassigned_format_warning(const struct unassigned_group *group)
{
    return g_strdup_printf("unassigned stored messages from %s: %" PRId64 " unfinished, %" PRId64
                           " failed%s; to give "
                           "them to a flow, run: warren failed reassign FLOW --from %" PRId64,
                           group->description, group->unfinished_count, group->failed_count,
                           group->has_position ? ", and a stream position" : "", group->id);
}

/* ---- Reassigning ---- */

static void move_position(struct database *database, const struct flow_record *source,
                          const struct flow_identity *identity, int64_t flow)
{
    if (!source->position || !identity_has_same_resource(identity, &source->identity))
        return;
    /* A running flow would overwrite it. */
    if (!database->error && process_locks_is_flow_running(flow))
        host_error_set(&database->error,
                       "flow record %" PRId64 " has a stream position: stop the target flow first",
                       source->id);
    flows_set_position(database, flow, source->position);
    flows_set_position(database, source->id, nullptr);
}

static uint64_t move_messages(struct database *database, const GPtrArray *records,
                              const struct flow_record *source,
                              const struct flow_identity *identity, const GArray *ids)
{
    g_autoptr(GArray) all_ids = ids ? nullptr : store_list(database, source->id, true);
    const GArray *selected = ids ? ids : all_ids;
    int64_t flow = flows_register(database, records, identity, false);
    uint64_t count = 0;
    for (guint i = 0; i < selected->len; i++)
        count += store_move(database, g_array_index(selected, int64_t, i), source->id, flow);
    if (!ids && flow != source->id)
        move_position(database, source, identity, flow);
    return count;
}

bool unassigned_reassign(const struct flow_input *target, int64_t from, const GArray *ids,
                         uint64_t *count, GError **error)
{
    [[gnu::cleanup(identity_release)]] struct flow_identity identity;
    [[gnu::cleanup(database_close)]] struct database database = {};
    if (!identity_from_input(&identity, target))
        return host_error_set(error, "the settings of the target flow are invalid");
    if (!database_exists())
        return host_error_set(error, "there is no store, so there is nothing to reassign");
    if (!database_open(&database, error))
        return false;

    database_begin(&database);
    g_autoptr(GPtrArray) records = flows_load(&database, target->plugin);
    const struct flow_record *source = flows_find_by_id(records, from);
    uint64_t moved_count = 0;
    if (source && !process_locks_is_flow_running(from))
        moved_count = move_messages(&database, records, source, &identity, ids);
    else if (!database.error)
        host_error_set(&database.error, "flow record %" PRId64 " %s", from,
                       source ? "belongs to a running flow: stop that flow first"
                              : "does not exist");
    if (!database_end(&database, error))
        return false;
    *count += moved_count;
    process_locks_notify();
    return true;
}
