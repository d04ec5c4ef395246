#include "api_request.h"

#include "value_json.h"

void api_request_init(struct api_request *request, struct console *console)
{
    *request = (struct api_request){
        .console = console, .response = json_object(), .status = 200, .errors = error_list_new()};
}

void api_request_release(struct api_request *request)
{
    connector_instance_free(request->instance);
    flow_config_release(&request->flow);
    g_ptr_array_unref(request->errors);
    json_decref(request->response);
    json_decref(request->parameters);
}

const struct flow_input *api_request_get_input(struct api_request *request)
{
    if (!request->flow.input)
        return nullptr;
    request->input = connector_instance_as_input(request->flow.input);
    return &request->input;
}

const char *api_request_get_text(const struct api_request *request, const char *name)
{
    return json_string_value(json_object_get(request->parameters, name));
}

uint64_t api_request_get_count(const struct api_request *request, const char *name)
{
    json_int_t count = json_integer_value(json_object_get(request->parameters, name));
    return (uint64_t)MAX(count, 0);
}

bool api_request_get_bytes(struct api_request *request, const char *name, struct arena *arena,
                           warren_bytes *bytes)
{
    g_autoptr(GError) error = nullptr;
    const json_t *parameter = json_object_get(request->parameters, name);
    *bytes = (warren_bytes){};
    if (!parameter || base64_from_json(parameter, arena, bytes, &error))
        return true;
    return api_request_reject(request, HTTP_BAD_REQUEST, "\"%s\" %s", name, error->message);
}

void api_response_set(struct api_request *request, const char *name, json_t *value)
{
    json_object_set_new(request->response, name, value);
}

bool api_request_reject(struct api_request *request, enum http_status status, const char *format,
                        ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    request->status = status;
    api_response_set(request, "error", text_to_display_json(bytes_from_string(text)));
    return false;
}

json_t *api_request_format_errors(const struct api_request *request)
{
    g_autofree char *text = error_list_format(request->errors);
    return text_to_display_json(
        bytes_from_string(*text ? text : "the request failed without an error message"));
}

void api_response_set_errors(struct api_request *request)
{
    json_t *items = json_array();
    for (guint i = 0; i < request->errors->len; i++) {
        const struct located_error *error = request->errors->pdata[i];
        json_array_append_new(items,
                              json_pack("{ss* ss* ss}", "location", error->location, "setting",
                                        error->setting, "message", error->message));
    }
    api_response_set(request, "errors", items);
}

bool api_request_fail(struct api_request *request)
{
    request->status = HTTP_UNPROCESSABLE;
    api_response_set(request, "error", api_request_format_errors(request));
    return false;
}
