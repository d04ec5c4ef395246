#include "supervisor.h"

#include "flow_file.h"
#include "flow_names.h"
#include "status_json.h"

enum { MAX_LOG_LINES = 100 };

/* ---- The log ---- */

/* Compares addresses, not text: flows may share a name. */
static const struct connector_instance *find_by_subject(const struct flow_config *config,
                                                        const char *subject)
{
    for_each_connector (instance, config)
        if (subject && subject == instance->subject)
            return instance;
    return nullptr;
}

static void write_line(struct log_sink *sink, const char *level, const char *subject,
                       const char *text)
{
    const struct supervisor *supervisor = CONTAINER_OF(sink, struct supervisor, sink);
    for_each_flow (entry, supervisor) {
        const struct flow_config *config = &entry->flow.config;
        const struct connector_instance *source = find_by_subject(config, subject);
        bool is_own = subject && (source || subject == config->name || subject == entry->name);
        if (!is_own && entry != supervisor->current)
            continue;
        g_autofree char *prefixed_text = source && source != config->input
                                             ? g_strconcat(source->label, ": ", text, nullptr)
                                             : g_strdup(text);
        json_t *line =
            json_pack("{sI ss so}", "time", (json_int_t)time(nullptr), "level", level, "text",
                      text_to_display_json(bytes_from_string(g_strchomp(prefixed_text))));
        if (json_array_size(entry->log) == MAX_LOG_LINES)
            json_array_remove(entry->log, 0);
        json_array_append_new(entry->log, line);
        if (strcmp(level, "error") == 0 || strcmp(level, "warning") == 0) {
            json_decref(entry->last_error);
            entry->last_error = json_incref(line);
        }
    }
}

/* ---- Entries ---- */

static void free_entry(gpointer data)
{
    struct supervised_flow *entry = data;
    if (entry->is_running)
        flow_release(&entry->flow);
    json_decref(entry->last_error);
    json_decref(entry->log);
    g_bytes_unref(entry->content);
    g_free(entry->load_error);
    g_free(entry->version);
    g_free(entry->file);
    g_free(entry->name);
    g_free(entry->path);
    g_free(entry);
}

void supervisor_init(struct supervisor *supervisor)
{
    *supervisor = (struct supervisor){.flows = g_ptr_array_new_null_terminated(1, nullptr, true),
                                      .sink = {.write_line = write_line}};
}

void supervisor_release(struct supervisor *supervisor)
{
    while (supervisor->flows->len)
        supervisor_remove(supervisor, supervisor->flows->pdata[0]);
    g_ptr_array_unref(supervisor->flows);
}

struct supervised_flow *supervisor_add(struct supervisor *supervisor, const char *file)
{
    struct supervised_flow *entry = g_new(struct supervised_flow, 1);
    *entry = (struct supervised_flow){.path = file ? resolve_flow_path(file) : nullptr,
                                      .name = file ? flow_name_from_path(file) : g_strdup("listen"),
                                      .failed_count = -1,
                                      .log = json_array(),
                                      .file = g_strdup(file)};
    g_ptr_array_add(supervisor->flows, entry);
    return entry;
}

struct supervised_flow *supervisor_find(const struct supervisor *supervisor, const char *file)
{
    g_autofree char *path = resolve_flow_path(file);
    for_each_flow (entry, supervisor)
        if (g_strcmp0(entry->path, path) == 0)
            return entry;
    return nullptr;
}

void supervisor_remove(struct supervisor *supervisor, struct supervised_flow *entry)
{
    if (g_ptr_array_remove(supervisor->flows, entry))
        free_entry(entry);
}

void supervised_flow_set_name(struct supervised_flow *entry, const char *name)
{
    g_free(entry->name);
    entry->name = g_strdup(name);
}

int64_t supervised_flow_count_failed(struct supervised_flow *entry)
{
    int64_t count = entry->is_running ? flow_count_failed(&entry->flow) : -1;
    if (count >= 0)
        entry->failed_count = count;
    return entry->failed_count;
}

/* ---- Starting and stopping ---- */

int supervisor_prepare(struct supervisor *supervisor, struct supervised_flow *entry,
                       struct flow_config *config, bool json)
{
    flow_config_detach_errors(config);
    if (config->name)
        supervised_flow_set_name(entry, config->name);
    supervisor->current = entry;
    entry->is_running = true;
    entry->has_failed = false;
    entry->flow.status = flow_prepare(&entry->flow, config, json);
    supervisor->current = nullptr;
    return entry->flow.status;
}

void supervisor_start(struct supervisor *supervisor, struct supervised_flow *entry)
{
    supervisor->current = entry;
    if (entry->flow.status == EXIT_SUCCESS)
        flow_start(&entry->flow);
    else
        flow_stop(&entry->flow, 0);
    supervisor->current = nullptr;
}

void supervised_flow_stop(struct supervised_flow *entry, usec timeout)
{
    if (!entry->is_running)
        return;
    supervised_flow_count_failed(entry);
    flow_stop(&entry->flow, timeout);
}

void supervisor_stop_all(struct supervisor *supervisor, usec timeout)
{
    for_each_flow (entry, supervisor)
        supervised_flow_stop(entry, timeout);
}

unsigned supervisor_reap(struct supervisor *supervisor)
{
    unsigned running_count = 0;
    for_each_flow (entry, supervisor) {
        if (entry->is_running && entry->flow.ended) {
            entry->is_running = false;
            entry->has_failed = entry->flow.status != EXIT_SUCCESS;
            flow_release(&entry->flow);
            entry->flow = (struct flow){};
        }
        running_count += entry->is_running;
    }
    return running_count;
}
