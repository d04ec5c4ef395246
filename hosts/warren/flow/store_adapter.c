#include "store_adapter.h"

#include <inttypes.h>

#include "abi.h"
#include "backoff.h"
#include "flow_records.h"
#include "key_records.h"
#include "store_registration.h"
#include "store_watcher.h"
#include "trace_context.h"

/* Results are buffered for FLUSH_DELAY_MS, so that they share one commit. */
enum { FLUSH_DELAY_MS = 25, RETRY_DELAY_MS = 1000 };

constexpr usec MAX_ATTACH_DELAY = 60 * SECOND;

struct pending_result {
    int64_t id;
    uint32_t attempts;
    char *reason; /* null if the run succeeded */
    char *label;  /* of a failed message, for the log */
};

static void clear_pending_result(gpointer pending)
{
    g_free(((struct pending_result *)pending)->reason);
    g_free(((struct pending_result *)pending)->label);
}

static struct store_adapter *get_adapter(void *context)
{
    return ((struct connector_instance *)context)->store;
}

static const char *retain_error_message(struct store_adapter *adapter, const GError *error)
{
    g_free(adapter->last_error);
    adapter->last_error = g_strdup(error->message);
    return adapter->last_error;
}

/* Logs only the first error of an outage, which the input's health reports until it is over. */
static void report_store_error(struct store_adapter *adapter, const char *action,
                               const GError *error)
{
    struct connector_instance *input = adapter->input;
    if (input->store_error)
        return;
    input->store_error = g_strdup_printf("%s: %s", action, error->message);
    log_message(WARREN_LOG_ERROR, input->subject, "%s", input->store_error);
}

/* ---- Writing ---- */

static void begin_transaction(struct store_adapter *adapter)
{
    struct database *database = &adapter->database;
    database_begin(database);
    for (guint i = 0; i < adapter->pending_results->len; i++) {
        const struct pending_result *pending =
            &g_array_index(adapter->pending_results, struct pending_result, i);
        if (pending->reason)
            store_fail(database, pending->id, pending->attempts, pending->reason);
        else
            store_remove(database, pending->id);
    }
}

static bool commit_transaction(struct store_adapter *adapter, GError **error)
{
    if (adapter->position)
        flows_set_position(&adapter->database, adapter->flow, adapter->position);
    database_reclaim(&adapter->database);
    if (!database_end(&adapter->database, error))
        return false;
    for (guint i = 0; i < adapter->pending_results->len; i++) {
        const struct pending_result *pending =
            &g_array_index(adapter->pending_results, struct pending_result, i);
        if (pending->reason)
            log_message(WARREN_LOG_ERROR, adapter->input->subject,
                        "stored as failed run %" PRId64 ", after %u attempt%s: %s%s", pending->id,
                        pending->attempts, pending->attempts == 1 ? "" : "s", pending->reason,
                        pending->label);
    }
    g_array_set_size(adapter->pending_results, 0);
    g_clear_pointer(&adapter->input->store_error, g_free);
    g_clear_pointer(&adapter->position, g_free);
    g_clear_handle_id(&adapter->flush_timer, g_source_remove);
    return true;
}

static bool flush_pending(struct store_adapter *adapter)
{
    g_autoptr(GError) error = nullptr;
    if (!adapter->pending_results->len && !adapter->position)
        return true;
    begin_transaction(adapter);
    bool flushed = commit_transaction(adapter, &error);
    if (!flushed)
        report_store_error(adapter, "cannot record progress", error);
    return flushed;
}

static void on_flush_timer(gpointer data)
{
    struct store_adapter *adapter = data;
    adapter->flush_timer = 0;
    if (!flush_pending(adapter))
        adapter->flush_timer = g_timeout_add_once(RETRY_DELAY_MS, on_flush_timer, adapter);
}

static void schedule_flush(struct store_adapter *adapter)
{
    if (!adapter->flush_timer)
        adapter->flush_timer = g_timeout_add_once(FLUSH_DELAY_MS, on_flush_timer, adapter);
}

static const char *on_persist(void *context, const warren_message *const *messages, uint64_t count,
                              uint64_t *ids)
{
    struct store_adapter *adapter = get_adapter(context);
    g_autoptr(GError) error = nullptr;
    g_autoptr(GArray) new_ids = g_array_sized_new(false, false, sizeof(int64_t), (guint)count);
    begin_transaction(adapter);
    for (uint64_t i = 0; i < count; i++) {
        int64_t id = store_add(&adapter->database, adapter->flow, adapter->owner.id, messages[i]);
        g_array_append_val(new_ids, id);
    }
    if (!commit_transaction(adapter, &error))
        return retain_error_message(adapter, error);
    memcpy(ids, new_ids->data, count * sizeof *ids);
    return nullptr;
}

static void on_settle(void *context, uint64_t id, uint32_t attempts, const warren_result *result)
{
    struct store_adapter *adapter = get_adapter(context);
    struct pending_result pending = {.id = (int64_t)id, .attempts = attempts};
    if (result->verdict != WARREN_DONE) {
        warren_result copy;
        abi_read(&copy, sizeof copy, result);
        pending.reason =
            g_strdup(copy.reason && *copy.reason ? copy.reason : "no reason was given");
        pending.label =
            g_strdup(copy.message_count ? message_format_label(copy.messages).text : "");
    }
    g_array_append_val(adapter->pending_results, pending);
    feeder_record_result(&adapter->feeder);
    schedule_flush(adapter);
}

static const char *on_load_position(void *context)
{
    return get_adapter(context)->first_position;
}

static void on_save_position(void *context, const char *position)
{
    struct store_adapter *adapter = get_adapter(context);
    g_free(adapter->position);
    adapter->position = g_strdup(position);
    schedule_flush(adapter);
}

static const char *on_open_store(void *context, uint32_t)
{
    struct store_adapter *adapter = get_adapter(context);
    g_autoptr(GError) error = nullptr;
    adapter->required = true;
    if (!registration_attach(adapter, &error))
        return retain_error_message(adapter, error);
    g_free(adapter->first_position);
    adapter->first_position = flows_get_position(&adapter->database, adapter->flow);
    return database_check(&adapter->database, &error) ? nullptr
                                                      : retain_error_message(adapter, error);
}

/* ---- Deduplication ---- */

static const char *on_find_key(void *context, warren_bytes key, uint64_t window, uint32_t *is_found)
{
    struct store_adapter *adapter = get_adapter(context);
    g_autoptr(GError) error = nullptr;
    *is_found = keys_find(&adapter->database, adapter->flow, key, (int64_t)window);
    return database_check(&adapter->database, &error) ? nullptr
                                                      : retain_error_message(adapter, error);
}

static const char *on_record_keys(void *context, const warren_bytes *keys, uint64_t count,
                                  uint64_t window)
{
    struct store_adapter *adapter = get_adapter(context);
    g_autoptr(GError) error = nullptr;
    begin_transaction(adapter);
    keys_record(&adapter->database, adapter->flow, keys, count, (int64_t)window,
                &adapter->key_cursor);
    return commit_transaction(adapter, &error) ? nullptr : retain_error_message(adapter, error);
}

/* ---- Changes to the store ---- */

static void refresh_store(void *context);

static void on_retry_timer(gpointer data)
{
    struct store_adapter *adapter = data;
    adapter->retry_timer = 0;
    refresh_store(adapter);
}

/* A flow that neither requires the store nor holds stored messages runs without it, and attaches
 * once it is usable. */
static void handle_unusable_store(struct store_adapter *adapter, const GError *error)
{
    usec delay = RETRY_DELAY_MS * MILLISECOND;
    if (adapter->required || !feeder_is_idle(&adapter->feeder) || adapter->pending_results->len) {
        report_store_error(adapter, "cannot use the store", error);
    } else {
        registration_detach(adapter);
        if (!adapter->attach_failures)
            log_message(WARREN_LOG_WARNING, adapter->input->subject,
                        "cannot run stored messages: %s", error->message);
        /* Each attempt on a damaged store reads all of it. */
        delay = get_backoff_delay(delay, MAX_ATTACH_DELAY, adapter->attach_failures++);
    }
    adapter->retry_timer =
        g_timeout_add_once((guint)(delay / MILLISECOND), on_retry_timer, adapter);
}

/* Verifies the store, and claims the messages that have become available in it. */
static void refresh_store(void *context)
{
    struct store_adapter *adapter = context;
    g_autoptr(GError) error = nullptr;
    /* A failed attempt closes files, which notifies again; so only the timer repeats it. */
    if (adapter->retry_timer || (!adapter->database.handle && !database_exists()))
        return;
    if (adapter->flow ? !database_verify(&adapter->database, &error)
                      : !registration_attach(adapter, &error)) {
        handle_unusable_store(adapter, error);
        return;
    }
    adapter->attach_failures = 0;
    if (!adapter->pending_results->len && !adapter->position)
        g_clear_pointer(&adapter->input->store_error, g_free);
    if (adapter->flow)
        feeder_start(&adapter->feeder, adapter->flow);
}

/* ---- Lifecycle ---- */

void store_adapter_init(struct store_adapter *adapter, struct connector_instance *input)
{
    *adapter = (struct store_adapter){.input = input,
                                      .pending_results =
                                          g_array_new(false, false, sizeof(struct pending_result))};
    g_array_set_clear_func(adapter->pending_results, clear_pending_result);
    feeder_init(&adapter->feeder, input, &adapter->database, &adapter->owner);
    input->store = adapter;
    input->host.open_store = on_open_store;
    input->host.persist = on_persist;
    input->host.settle = on_settle;
    input->host.load_position = on_load_position;
    input->host.save_position = on_save_position;
    static const warren_host_deduplication deduplication = {
        .size = sizeof deduplication, .find_key = on_find_key, .record_keys = on_record_keys};
    connector_instance_add_extension(input, WARREN_HOST_DEDUPLICATION, &deduplication);
    registration_init(adapter);
}

void store_adapter_start(struct store_adapter *adapter)
{
    watcher_subscribe(refresh_store, adapter);
    refresh_store(adapter);
    if (adapter->database.handle)
        registration_report_unassigned(adapter);
}

void store_adapter_continue(struct store_adapter *adapter)
{
    feeder_resume_messages(&adapter->feeder);
}

bool store_adapter_stop(struct store_adapter *adapter)
{
    g_clear_pointer(&adapter->input->store_error, g_free); /* so that a last failure is logged */
    bool flushed = flush_pending(adapter);
    int64_t unfinished_count =
        adapter->flow ? store_count_unfinished(&adapter->database, adapter->flow) : 0;
    if (unfinished_count)
        log_message(WARREN_LOG_INFO, adapter->input->subject,
                    "stored messages that have yet to run: %" PRId64, unfinished_count);
    watcher_unsubscribe(adapter);
    g_clear_handle_id(&adapter->flush_timer, g_source_remove);
    g_clear_handle_id(&adapter->retry_timer, g_source_remove);
    registration_stop(adapter);
    return flushed;
}

void store_adapter_release(struct store_adapter *adapter)
{
    feeder_release(&adapter->feeder);
    identity_release(&adapter->identity);
    g_array_unref(adapter->pending_results);
    g_strfreev(adapter->bindings);
    g_strfreev(adapter->obsolete_bindings);
    g_free(adapter->first_position);
    g_free(adapter->last_error);
    g_free(adapter->position);
}
