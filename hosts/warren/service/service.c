#include "service.h"

#include "backoff.h"
#include "flow_file.h"
#include "flow_names.h"
#include "parse.h"
#include "pause_marker.h"
#include "readiness.h"
#include "signals.h"

constexpr usec FIRST_RESTART_DELAY = SECOND;
/* A flow that has run for this long before it fails starts again with the first delay. */
constexpr usec MAX_RESTART_DELAY = MINUTE;

void service_init(struct service *service)
{
    supervisor_init(&service->supervisor);
}

void service_release(struct service *service)
{
    g_clear_handle_id(&service->start_timer, g_source_remove);
    supervisor_release(&service->supervisor);
}

/* ---- Reading files ---- */

static struct supervised_flow *add_flow(struct service *service, const char *file)
{
    struct supervised_flow *entry = supervisor_add(&service->supervisor, file);
    entry->is_paused = pause_marker_exists(entry->path);
    if (entry->is_paused)
        log_message(WARREN_LOG_WARNING, file, "paused by an operator, until `warren resume`");
    return entry;
}

int service_add_files(struct service *service, const GPtrArray *files)
{
    /* All are read first, so that no command inherits a secret of another flow. */
    g_autofree struct flow_config *configs = g_new(struct flow_config, files->len);
    bool are_all_valid = true;
    for (guint i = 0; i < files->len; i++) {
        struct supervised_flow *entry = add_flow(service, files->pdata[i]);
        entry->content = flow_file_read_content(entry->file, nullptr);
        are_all_valid &= flow_file_read_bytes(entry->file, entry->content, &configs[i], nullptr);
    }
    int status = are_all_valid ? EXIT_SUCCESS : EXIT_USAGE;
    for (guint i = 0; i < files->len; i++) {
        struct supervised_flow *entry = service->supervisor.flows->pdata[i];
        if (are_all_valid && entry->is_paused) {
            supervised_flow_set_name(entry, configs[i].name);
        } else if (are_all_valid) {
            int flow_status = supervisor_prepare(&service->supervisor, entry, &configs[i], false);
            status = MAX(status, flow_status);
        }
        flow_config_release(&configs[i]);
    }
    return status;
}

/* Sets `entry->load_error`, and returns true if there is none. `errors` may have some already. */
static bool validate_content(struct supervised_flow *entry, GBytes *content,
                             struct flow_config *config, GPtrArray *errors)
{
    bool is_valid = flow_file_read_bytes(entry->file, content, config, errors);
    if (is_valid && config->command) {
        g_autofree char *program = flow_config_find_program(config, errors);
        is_valid = program != nullptr;
    }
    g_free(entry->load_error);
    entry->load_error = is_valid ? nullptr : error_list_format(errors);
    return is_valid;
}

static bool is_other_document(const char *file, GBytes *content)
{
    g_autoptr(GPtrArray) ignored_errors = error_list_new();
    xmlDoc *document = flow_file_parse_bytes(file, content, ignored_errors);
    bool is_other =
        document && !xmlStrEqual(xmlDocGetRootElement(document)->name, (const xmlChar *)"flow");
    xmlFreeDoc(document);
    return is_other;
}

/* ---- Requests ---- */

static void drain_on_request(const struct service *service, struct supervised_flow *entry)
{
    entry->is_replaced = entry->is_running;
    entry->failure_count = 0;
    entry->start_time = 0;
    supervised_flow_stop(entry, service->drain_timeout);
}

static void report_change(json_t *changes, const struct supervised_flow *entry, const char *change)
{
    const char *error = entry->is_removed ? nullptr : entry->load_error;
    log_message(error ? WARREN_LOG_ERROR : WARREN_LOG_INFO, entry->name, "%s%s%s", change,
                error ? ": " : "", error ? error : "");
    json_array_append_new(
        changes, json_pack("{ss ss ss*}", "name", entry->name, "change", change, "error", error));
}

static void reload_file(struct service *service, const char *file, GHashTable *present,
                        json_t *changes)
{
    g_autoptr(GPtrArray) errors = error_list_new();
    g_autoptr(GBytes) content = flow_file_read_content(file, errors);
    struct supervised_flow *entry = supervisor_find(&service->supervisor, file);
    if (!entry && is_other_document(file, content)) {
        log_message(WARREN_LOG_WARNING, file, "skipped, since it does not start with <flow>");
        return;
    }
    bool is_new = !entry || entry->is_removed;
    entry = entry ? entry : add_flow(service, file);
    entry->is_removed = false;
    g_hash_table_add(present, entry);
    bool is_unchanged =
        !is_new && content && entry->content && g_bytes_equal(content, entry->content);
    if (is_unchanged && entry->is_running) {
        g_clear_pointer(&entry->load_error, g_free);
        return;
    }

    [[gnu::cleanup(flow_config_release)]] struct flow_config config = {};
    bool was_valid = !is_new && entry->has_valid_content;
    bool is_valid = validate_content(entry, content, &config, errors);
    if (!is_valid && was_valid && !is_unchanged) {
        report_change(changes, entry, "not valid, so its previous version is kept");
        return;
    }
    if (config.name)
        supervised_flow_set_name(entry, config.name);
    g_bytes_unref(entry->content);
    entry->content = g_steal_pointer(&content);
    entry->has_valid_content = is_valid;
    entry->has_failed &= is_valid;
    drain_on_request(service, entry);
    if (!is_valid || !is_unchanged)
        report_change(changes, entry, !is_valid ? "not valid" : is_new ? "added" : "changed");
}

bool service_reload(struct service *service, json_t *changes, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    if (!flow_directory_list_flows(service->directory, names, error))
        return false;
    g_autoptr(GHashTable) present = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(names), (GCompareFunc)strcmp);
    for (const GList *name = sorted; name; name = name->next) {
        g_autofree char *file = g_build_filename(service->directory, name->data, nullptr);
        reload_file(service, file, present, changes);
    }
    for_each_flow (entry, &service->supervisor)
        if (!entry->is_removed && !g_hash_table_contains(present, entry)) {
            entry->is_removed = true;
            drain_on_request(service, entry);
            report_change(changes, entry, "removed");
        }
    if (!g_hash_table_size(present))
        log_message(WARREN_LOG_WARNING, service->directory, "the directory has no flow file");
    return true;
}

bool service_set_paused(struct service *service, const char *path, bool is_paused, GError **error)
{
    for_each_flow (entry, &service->supervisor) {
        if (strcmp(entry->path, path) != 0 || entry->is_paused == is_paused)
            continue;
        if (!pause_marker_set(path, is_paused, error))
            return false;
        entry->is_paused = is_paused;
        log_message(WARREN_LOG_INFO, entry->name, "%s by an operator",
                    is_paused ? "paused" : "resumed");
        drain_on_request(service, entry);
    }
    return true;
}

/* ---- Starting again ---- */

static void schedule_restart(struct supervised_flow *entry, usec now)
{
    usec delay = get_backoff_delay(FIRST_RESTART_DELAY, MAX_RESTART_DELAY, entry->failure_count++);
    entry->start_time = now + delay;
    log_message(WARREN_LOG_INFO, entry->name, "failed; it starts again in %s",
                format_duration(delay).text);
}

static void start_flow(struct service *service, struct supervised_flow *entry, usec now)
{
    g_autoptr(GPtrArray) errors = error_list_new();
    [[gnu::cleanup(flow_config_release)]] struct flow_config config = {};
    /* The `load_error` of a version that was refused stays while its predecessor runs. */
    g_autofree char *refusal =
        entry->has_valid_content ? g_steal_pointer(&entry->load_error) : nullptr;
    if (!entry->content)
        entry->content = flow_file_read_content(entry->file, errors);
    entry->has_valid_content = validate_content(entry, entry->content, &config, errors);
    if (!entry->has_valid_content) {
        entry->has_failed = true;
        log_message(WARREN_LOG_ERROR, entry->name, "cannot start: %s", entry->load_error);
        if (service->directory)
            schedule_restart(entry, now);
        else
            service->status = EXIT_USAGE;
        return;
    }
    entry->load_error = g_steal_pointer(&refusal);
    entry->has_started = true;
    entry->start_time = now;
    supervisor_prepare(&service->supervisor, entry, &config, false);
    supervisor_start(&service->supervisor, entry);
}

/* Call it before supervisor_reap(). */
static void handle_failure(struct service *service, struct supervised_flow *entry, usec now)
{
    const struct flow *flow = &entry->flow;
    if (!entry->is_running)
        return;
    if (service->is_stopping || (!service->directory && !entry->is_replaced)) {
        service->status = MAX(service->status, flow->status);
    } else if (flow->ended && !entry->is_replaced) {
        if (now - entry->start_time >= MAX_RESTART_DELAY)
            entry->failure_count = 0;
        schedule_restart(entry, now);
    } else if (flow->status && !flow->stopping) {
        supervised_flow_stop(entry, service->drain_timeout);
    }
    if (flow->ended && !service->directory && !entry->is_replaced)
        entry->start_time = NEVER;
    entry->is_replaced &= !flow->ended;
}

/* Returns true if a removed flow is still draining. */
static bool forget_removed_flows(struct supervisor *supervisor)
{
    bool is_draining = false;
    for (guint i = supervisor->flows->len; i-- > 0;) {
        struct supervised_flow *entry = supervisor->flows->pdata[i];
        is_draining |= entry->is_removed && entry->is_running;
        if (entry->is_removed && !entry->is_running)
            supervisor_remove(supervisor, entry);
    }
    return is_draining;
}

static void on_start_timer(gpointer data)
{
    ((struct service *)data)->start_timer = 0;
}

/* Returns false if no flow is running, or will run again. */
static bool update_flows(struct service *service)
{
    struct supervisor *supervisor = &service->supervisor;
    usec now = clock_now(), next_start = NEVER;
    for_each_flow (entry, supervisor)
        handle_failure(service, entry, now);
    bool has_work = supervisor_reap(supervisor) > 0;
    if (service->is_stopping || service->status)
        return has_work;

    /* A new file may be a removed one under another name, and must not overtake it. */
    bool has_removed_flow = forget_removed_flows(supervisor);
    for_each_flow (entry, supervisor) {
        has_work |= entry->is_paused;
        if (entry->is_running || entry->is_paused || (has_removed_flow && !entry->has_started))
            continue;
        if (entry->start_time <= now)
            start_flow(service, entry, now);
        /* One that has ended while starting needs another pass. */
        if (!entry->is_running || entry->flow.ended)
            next_start = MIN(next_start, entry->start_time);
        has_work |= entry->start_time != NEVER;
    }
    g_clear_handle_id(&service->start_timer, g_source_remove);
    if (next_start != NEVER)
        service->start_timer =
            g_timeout_add_once((guint)((MAX(next_start - now, 0) + MILLISECOND - 1) / MILLISECOND),
                               on_start_timer, service);
    return has_work || service->directory;
}

/* ---- The main loop ---- */

static void stop_service(struct service *service, usec timeout)
{
    if (!service->is_stopping)
        readiness_notify("STOPPING=1");
    service->is_stopping = true;
    supervisor_stop_all(&service->supervisor, timeout);
}

/* Returns true if it has done anything. */
static bool handle_signals(struct service *service, int *handled_count)
{
    g_autoptr(GError) error = nullptr;
    bool must_reload = signals_take_reload() && !service->is_stopping;
    if (must_reload && !service_reload(service, nullptr, &error))
        log_failure("cannot reload: %s", error->message);
    int count = signals_get_count();
    if (count == *handled_count)
        return must_reload;
    *handled_count = count;
    log_message(WARREN_LOG_INFO, nullptr, count == 1 ? "draining" : "stopping at once");
    stop_service(service, count == 1 ? service->drain_timeout : 0);
    return true;
}

int service_run(struct service *service)
{
    int handled_signal_count = 0;
    for_each_flow (entry, &service->supervisor)
        if (entry->is_running)
            supervisor_start(&service->supervisor, entry);
    readiness_notify("READY=1");
    while (update_flows(service)) {
        if (service->status && !service->is_stopping)
            stop_service(service, service->drain_timeout);
        else if (!handle_signals(service, &handled_signal_count))
            g_main_context_iteration(nullptr, true);
    }
    return service->status;
}
