#include "control_requests.h"

#include <unistd.h>

#include "control_socket.h"
#include "flow_file.h"
#include "status_json.h"

static const char *get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* ---- In `warren run` ---- */

/* Only a regular file can be read again without blocking. */
static bool is_outdated(const struct supervised_flow *entry)
{
    if (!g_file_test(entry->file, G_FILE_TEST_IS_REGULAR))
        return false;
    g_autoptr(GPtrArray) ignored_errors = error_list_new();
    g_autoptr(GBytes) content = flow_file_read_content(entry->file, ignored_errors);
    return content && entry->content && !g_bytes_equal(content, entry->content);
}

static json_t *list_statuses(const struct service *service, const char *log_path)
{
    json_t *flows = json_array();
    for_each_flow (entry, &service->supervisor) {
        json_t *status = status_to_json(entry, g_strcmp0(entry->path, log_path) == 0);
        json_object_set_new(status, "pid", json_integer(getpid()));
        json_object_set_new(status, "outdated", json_boolean(is_outdated(entry)));
        json_object_set_new(status, "reloads", json_boolean(service->directory));
        json_array_append_new(flows, status);
    }
    return json_pack("{so}", "flows", flows);
}

json_t *control_handle_request(void *context, const json_t *request)
{
    struct service *service = context;
    const char *command = get_text(request, "command"), *path = get_text(request, "path");
    bool is_pause = g_strcmp0(command, "pause") == 0;
    if (g_strcmp0(command, "status") == 0)
        return list_statuses(service, get_text(request, "log"));

    g_autoptr(GError) error = nullptr;
    json_auto_t *changes = nullptr;
    if (path && (is_pause || g_strcmp0(command, "resume") == 0)) {
        service_set_paused(service, path, is_pause, &error);
    } else if (g_strcmp0(command, "reload") != 0) {
        host_error_set(&error, "process %d does not know this request", getpid());
    } else if (service->directory && !service->is_stopping) {
        changes = json_array();
        service_reload(service, changes, &error);
    }
    return error
               ? json_pack("{so}", "error", text_to_display_json(bytes_from_string(error->message)))
               : json_pack("{sO*}", "changes", changes);
}

/* ---- In a client ---- */

static int compare_names(gconstpointer first, gconstpointer second)
{
    return g_strcmp0(get_text(*(json_t *const *)first, "name"),
                     get_text(*(json_t *const *)second, "name"));
}

json_t *control_list_flows(const char *log_path, int timeout_ms, json_t *errors)
{
    json_auto_t *request = json_pack("{ss ss*}", "command", "status", "log", log_path);
    json_auto_t *responses = control_socket_broadcast(request, timeout_ms);
    g_autoptr(GPtrArray) statuses = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(responses); i++) {
        const json_t *response = json_array_get(responses, i);
        const json_t *flows = json_object_get(response, "flows");
        json_array_append(errors, json_object_get(response, "error"));
        for (size_t index = 0; index < json_array_size(flows); index++)
            g_ptr_array_add(statuses, json_array_get(flows, index));
    }
    g_ptr_array_sort(statuses, compare_names);
    json_t *sorted = json_array();
    for (guint i = 0; i < statuses->len; i++)
        json_array_append(sorted, statuses->pdata[i]);
    return sorted;
}

json_t *control_send_command(const char *command, const char *path, int timeout_ms)
{
    json_auto_t *request = json_pack("{ss ss*}", "command", command, "path", path);
    return control_socket_broadcast(request, timeout_ms);
}
