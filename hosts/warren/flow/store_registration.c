#include "store_registration.h"

#include "binding_records.h"
#include "unassigned_messages.h"

/* The store adapters of this process, between `registration_init` and `registration_stop`. */
static GSList *adapters;

/* ---- Attaching to the flow's record ---- */

/* Returns null if the input's settings are invalid. */
static const struct flow_identity *get_identity(struct store_adapter *adapter)
{
    struct flow_input input = connector_instance_as_input(adapter->input);
    if (!adapter->identity.source && !identity_from_input(&adapter->identity, &input))
        identity_release(&adapter->identity);
    return adapter->identity.source ? &adapter->identity : nullptr;
}

/* Whether another flow of this process reads the messages of `identity`. */
static bool has_other_reader(const struct store_adapter *adapter,
                             const struct flow_identity *identity, bool only_unattached)
{
    for (GSList *node = adapters; node; node = node->next) {
        struct store_adapter *other = node->data;
        if (other == adapter || (only_unattached && other->flow))
            continue;
        const struct flow_identity *other_identity = get_identity(other);
        if (other_identity && identity_reads_same_messages(other_identity, identity) &&
            !identity_has_same_file(other_identity, &adapter->identity))
            return true;
    }
    return false;
}

void registration_detach(struct store_adapter *adapter)
{
    feeder_stop(&adapter->feeder);
    process_lock_release(&adapter->owner);
    database_close(&adapter->database);
    adapter->flow = 0;
}

/* A synchronous `warren listen` writes nothing until the store holds something for it. */
static bool needs_record(struct store_adapter *adapter)
{
    if (adapter->required || adapter->identity.path || (adapter->bindings && *adapter->bindings))
        return true;
    g_autoptr(GPtrArray) records = flows_load(&adapter->database, adapter->input->plugin);
    for (guint i = 0; i < records->len; i++) {
        const struct flow_record *record = records->pdata[i];
        if (flows_can_adopt(records, &adapter->identity, record) &&
            store_count_unfinished(&adapter->database, record->id))
            return true;
    }
    return flows_find(records, &adapter->identity);
}

/* Inside a transaction. Another process that runs this flow may still name the old bindings. */
static void write_bindings(struct store_adapter *adapter, int64_t flow)
{
    if (adapter->bindings)
        bindings_record(&adapter->database, flow, (const char *const *)adapter->bindings,
                        adapter->identity.path && adapter->is_sole_instance);
}

static bool register_flow(struct store_adapter *adapter, GError **error)
{
    struct database *database = &adapter->database;
    bool adopt = !has_other_reader(adapter, &adapter->identity, false);
    database_begin(database);
    g_autoptr(GPtrArray) records = flows_load(database, adapter->input->plugin);
    int64_t flow = flows_register(database, records, &adapter->identity, adopt);
    adapter->is_sole_instance = !process_locks_is_flow_running(flow);
    write_bindings(adapter, flow);
    /* Must precede the commit, so that a flow that starts concurrently sees the record as in
     * use. */
    if (!database->error)
        process_lock_acquire(&adapter->owner, flow, &database->error);
    if (!database_end(database, error))
        return false;
    adapter->flow = flow;
    return true;
}

bool registration_attach(struct store_adapter *adapter, GError **error)
{
    if (adapter->flow)
        return true;
    if (!get_identity(adapter))
        return host_error_set(error, "the plugin gives the input no source name");
    bool attached = adapter->database.handle || database_open(&adapter->database, error);
    if (attached)
        attached = needs_record(adapter) ? register_flow(adapter, error)
                                         : database_verify(&adapter->database, error);
    if (!attached)
        registration_detach(adapter);
    return attached;
}

/* ---- Bindings ---- */

static bool update_bindings(struct store_adapter *adapter, GError **error)
{
    struct database *database = &adapter->database;
    if (adapter->flow) {
        database_begin(database);
        write_bindings(adapter, adapter->flow);
        if (!database_end(database, error))
            return false;
    } else if (!registration_attach(adapter, error)) {
        return false;
    }
    /* A flow that has yet to start may name them. The last flow of the queue removes them. */
    if (!adapter->identity.path || has_other_reader(adapter, &adapter->identity, true))
        return true;
    g_autoptr(GPtrArray) records = flows_load(database, adapter->input->plugin);
    adapter->obsolete_bindings = bindings_find_obsolete(database, records, &adapter->identity);
    return database_check(database, error);
}

static const char *const *on_record_bindings(void *context, const char *const *bindings)
{
    static const char *const none[] = {nullptr};
    struct store_adapter *adapter = ((struct connector_instance *)context)->store;
    g_autoptr(GError) error = nullptr;
    g_clear_pointer(&adapter->obsolete_bindings, g_strfreev);
    g_strfreev(adapter->bindings);
    adapter->bindings = g_strdupv((GStrv)bindings);
    bool creates_store = *bindings && adapter->input->flow_path;
    if ((creates_store || database_exists()) && !update_bindings(adapter, &error)) {
        log_message(
            WARREN_LOG_WARNING, adapter->input->subject,
            "cannot record the flow's bindings, so none that it no longer names is removed: %s",
            error->message);
        return nullptr;
    }
    return adapter->obsolete_bindings ? (const char *const *)adapter->obsolete_bindings : none;
}

static void on_forget_binding(void *context, const char *binding)
{
    struct store_adapter *adapter = ((struct connector_instance *)context)->store;
    g_autoptr(GError) error = nullptr;
    if (!adapter->flow)
        return;
    database_begin(&adapter->database);
    g_autoptr(GPtrArray) records = flows_load(&adapter->database, adapter->input->plugin);
    bindings_delete(&adapter->database, records, &adapter->identity, binding);
    if (!database_end(&adapter->database, &error))
        log_message(WARREN_LOG_WARNING, adapter->input->subject,
                    "cannot record a binding's removal: %s", error->message);
}

/* ---- Lifecycle ---- */

/* A group that is unrelated to the flow is reported by only one flow of the process. */
void registration_report_unassigned(struct store_adapter *adapter)
{
    static GHashTable *reported;
    if (!reported)
        reported = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr);
    g_autoptr(GPtrArray) records = flows_load(&adapter->database, adapter->input->plugin);
    g_autoptr(GPtrArray) groups = unassigned_find(&adapter->database, records, &adapter->identity);
    for (guint i = 0; i < groups->len; i++) {
        const struct unassigned_group *group = groups->pdata[i];
        const struct flow_record *record = flows_find_by_id(records, group->id);
        /* A flow that has yet to start may adopt the group, and otherwise reports it. */
        if (has_other_reader(adapter, &record->identity, true))
            continue;
        bool is_new = g_hash_table_add(reported, g_memdup2(&group->id, sizeof group->id));
        if (!is_new && !group->is_related)
            continue;
        g_autofree char *warning = unassigned_format_warning(group);
        log_message(WARREN_LOG_WARNING, adapter->input->subject, "%s", warning);
    }
}

void registration_init(struct store_adapter *adapter)
{
    static const warren_host_bindings bindings_extension = {.size = sizeof bindings_extension,
                                                            .record_bindings = on_record_bindings,
                                                            .forget_binding = on_forget_binding};
    connector_instance_add_extension(adapter->input, WARREN_HOST_BINDINGS, &bindings_extension);
    adapters = g_slist_prepend(adapters, adapter);
}

void registration_stop(struct store_adapter *adapter)
{
    adapters = g_slist_remove(adapters, adapter);
    registration_detach(adapter);
}
