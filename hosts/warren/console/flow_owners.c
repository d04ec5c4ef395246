#include "flow_owners.h"

#include "control_requests.h"
#include "flow_names.h"

/* These calls block the main loop, and with it the console's own flows. */
enum { STATUS_TIMEOUT_MS = 500, COMMAND_TIMEOUT_MS = 5000 };

static char *get_path(const struct console *console, const char *file)
{
    g_autofree char *path = g_build_filename(console->directory, file ? file : "", nullptr);
    return resolve_flow_path(path);
}

struct supervised_flow *find_own_flow(const struct api_request *request)
{
    g_autofree char *path = get_path(request->console, api_request_get_text(request, "file"));
    return supervisor_find(&request->console->supervisor, path);
}

json_t *list_service_flows(const struct console *console, const char *log_file)
{
    g_autofree char *log_path = log_file ? get_path(console, log_file) : nullptr;
    return control_list_flows(log_path, STATUS_TIMEOUT_MS, nullptr);
}

static json_t *find_status(const json_t *service_flows, const char *path)
{
    for (size_t i = 0; i < json_array_size(service_flows); i++) {
        json_t *status = json_array_get(service_flows, i);
        if (g_strcmp0(json_string_value(json_object_get(status, "path")), path) == 0)
            return status;
    }
    return nullptr;
}

json_t *get_flow_status(const struct api_request *request, const json_t *service_flows,
                        bool with_log)
{
    g_autofree char *path = get_path(request->console, api_request_get_text(request, "file"));
    struct supervised_flow *entry = find_own_flow(request);
    json_t *service_status = find_status(service_flows, path);
    return entry && (entry->is_running || !service_status) ? status_to_json(entry, with_log)
                                                           : json_incref(service_status);
}

bool forward_to_service(struct api_request *request, const char *command)
{
    g_autofree char *path = get_path(request->console, api_request_get_text(request, "file"));
    json_auto_t *errors = json_array();
    json_auto_t *flows = control_list_flows(nullptr, COMMAND_TIMEOUT_MS, errors);
    bool is_served = find_status(flows, path) != nullptr;
    json_auto_t *responses =
        is_served ? control_send_command(command, path, COMMAND_TIMEOUT_MS) : nullptr;
    for (size_t i = 0; i < json_array_size(responses); i++)
        json_array_append(errors, json_object_get(json_array_get(responses, i), "error"));
    if (json_array_size(errors))
        api_request_reject(request, HTTP_CONFLICT, "%s",
                           json_string_value(json_array_get(errors, 0)));
    return is_served || json_array_size(errors);
}
