/* Handlers that connect to a flow's server: the connection test, suggestions, peek and a test
 * message. */
#include <poll.h>

#include "abi.h"
#include "abi_names.h"
#include "flow_owners.h"
#include "handlers.h"
#include "message_json.h"

enum { MAX_PEEKED = 100, MAX_FIELDS_SHOWN = 500 };

/* ---- Messages ---- */

/* Values are sent as text, because a browser would round large numbers. */
static json_t *fields_to_display_json(warren_fields fields, bool as_json)
{
    json_t *rows = json_array();
    for (uint64_t i = 0; i < MIN(fields.count, MAX_FIELDS_SHOWN); i++) {
        char buffer[SCALAR_TEXT_SIZE];
        g_autoptr(GString) text = g_string_new(nullptr);
        const warren_value *value = &fields.items[i].value;
        if (as_json) {
            json_auto_t *type = nullptr;
            json_auto_t *json = value_to_json(value, &type);
            append_json(text, json, false);
        }
        json_array_append_new(
            rows, json_pack("[oo]", text_to_display_json(fields.items[i].name),
                            text_to_display_json(as_json ? bytes_from_string(text->str)
                                                         : value_to_text(value, buffer))));
    }
    return rows;
}

json_t *message_to_display_json(const warren_message *message, uint64_t max_body_size)
{
    warren_bytes body = {.data = message->body.data,
                         .size = MIN(message->body.size, max_body_size)};
    return json_pack("{so so so sI}", "properties",
                     fields_to_display_json(message->properties, false), "headers",
                     fields_to_display_json(message->headers, true), "body", base64_to_json(body),
                     "size", (json_int_t)message->body.size);
}

/* ---- The connection test ---- */

static void add_step(void *context, const warren_step *reported_step)
{
    struct api_request *request = get_instance_owner(context);
    warren_step step;
    abi_read(&step, sizeof step, reported_step);
    json_t *settings = json_array();
    for (const char *const *name = step.settings; name && *name; name++)
        json_array_append_new(settings, text_to_display_json(bytes_from_string(*name)));
    json_array_append_new(json_object_get(request->response, "steps"),
                          json_pack("{ss so so ss? so}", "result", step_get_result_name(&step),
                                    "name", text_to_display_json(bytes_from_string(step.name)),
                                    "detail", text_to_display_json(bytes_from_string(step.detail)),
                                    "setting", step.setting, "settings", settings));
}

static struct connector_instance *get_tested_instance(struct api_request *request)
{
    const char *part = api_request_get_text(request, "end");
    for_each_connector (instance, &request->flow)
        if (g_strcmp0(instance->part, part ? part : "input") == 0)
            return instance;
    return nullptr;
}

static void test_connection(struct api_request *request)
{
    struct connector_instance *instance = get_tested_instance(request);
    instance->owner = request;
    instance->host.step = add_step;
    g_ptr_array_set_size(request->errors, 0);
    api_response_set(request, "steps", json_array());
    uint32_t status = instance->plugin->test_connection(&instance->config, &instance->host);
    if (status == WARREN_BAD_SETTINGS)
        add_step(instance, &(warren_step){.size = sizeof(warren_step),
                                          .result = WARREN_STEP_FAILED,
                                          .name = "settings",
                                          .detail = "the marked settings are invalid or missing"});
    else if (status != WARREN_OK && !json_array_size(json_object_get(request->response, "steps")))
        api_request_fail(request);
}

void handle_test_connection(struct api_request *request)
{
    if (!api_request_read_flow(request, true))
        return;
    if (get_tested_instance(request))
        request->work = test_connection;
    else
        api_request_fail(request);
}

/* ---- Suggestions ---- */

static void add_suggestion(void *context, const warren_catalog_entry *entry)
{
    struct api_request *request = get_instance_owner(context);
    json_array_append_new(json_object_get(request->response, "suggestions"),
                          json_pack("{so so}", "value",
                                    text_to_display_json(bytes_from_string(entry->name)), "label",
                                    text_to_display_json(bytes_from_string(entry->type))));
}

/* Settings that allow no listing are no error: the form then offers nothing. */
static void list_suggestions(struct api_request *request)
{
    const char *setting = api_request_get_text(request, "setting");
    g_ptr_array_set_size(request->errors, 0);
    api_response_set(request, "suggestions", json_array());
    if (connector_instance_list(request->instance, setting ? setting : "", add_suggestion) ==
        WARREN_ERROR)
        api_request_fail(request);
}

/* The other dialogs may be incomplete, so only the connection's settings are used. */
void handle_suggest(struct api_request *request)
{
    if (!api_request_read_flow(request, true))
        return;
    const struct connector_instance *edited = get_tested_instance(request);
    if (edited)
        request->instance = connector_instance_new(edited->plugin->name, edited->config.role,
                                                   nullptr, request->errors);
    if (!request->instance) {
        api_request_fail(request);
        return;
    }
    connector_instance_copy_connection(request->instance, edited);
    request->instance->owner = request;
    request->work = list_suggestions;
}

/* ---- Peek ---- */

static uint32_t add_peeked_message(void *context, const warren_entry *entry)
{
    struct api_request *request = get_instance_owner(context);
    json_array_append_new(json_object_get(request->response, "messages"),
                          message_to_display_json(entry->message, BODY_PREVIEW_SIZE));
    return WARREN_KEEP;
}

static void peek_messages(struct api_request *request)
{
    struct connector_instance *input = request->flow.input;
    uint64_t requested_count = api_request_get_count(request, "messages");
    warren_browse browse = {.size = sizeof browse,
                            .place = WARREN_QUEUED,
                            .limit = MIN(requested_count, MAX_PEEKED),
                            .visit = add_peeked_message};
    input->owner = request;
    api_response_set(request, "messages", json_array());
    if (input->plugin->browse(&input->config, &input->host, &browse) != WARREN_OK)
        api_request_fail(request);
    api_response_set(request, "depth", json_integer((json_int_t)browse.depth));
    api_response_set(request, "consumers", json_integer((json_int_t)browse.consumers));
}

void handle_peek(struct api_request *request)
{
    if (api_request_read_flow(request, false))
        request->work = peek_messages;
}

/* ---- A test message ---- */

static void on_sent(void *context, const warren_outcome *outcome)
{
    struct api_request *request = get_instance_owner(context);
    api_response_set(request, "outcome", json_string(outcome_to_string(outcome->outcome)));
    if (!outcome_is_success(outcome->outcome))
        api_request_reject(request, HTTP_UNPROCESSABLE, "%s: %s",
                           outcome_to_string(outcome->outcome), outcome->reason);
}

static void send_message(struct api_request *request)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    struct connector_instance *output = request->instance;
    const warren_plugin *plugin = output->plugin;
    warren_message message = {};
    warren_connector *connector;
    if (!api_request_get_bytes(request, "body", &arena, &message.body))
        return;
    if (plugin->open(&output->config, &output->host, &connector) != WARREN_OK) {
        api_request_fail(request);
        return;
    }
    plugin->send(connector, &message, nullptr, 0);
    plugin->stop(connector, WARREN_FOREVER);
    while (!connector_instance_has_ended(output)) {
        poll(&(struct pollfd){.fd = plugin->fd(connector), .events = POLLIN}, 1, -1);
        output->state = plugin->dispatch(connector);
    }
    plugin->close(connector);
    if (!json_object_get(request->response, "outcome"))
        api_request_fail(request);
}

/* Declares the input's queue first, so that the message is queued until the flow starts. Errors of
 * `declare` are dropped, because the send then fails and reports the cause. */
static void declare_and_send(struct api_request *request)
{
    struct connector_instance *input = request->flow.input;
    input->plugin->declare(&input->config, &input->host);
    g_ptr_array_set_size(request->errors, 0);
    send_message(request);
}

/* Creates `request->instance`, an output of the input's plugin. It has the input's settings from
 * the first dialog, which configures the connection, and the parameter "settings". */
static bool create_sender(struct api_request *request)
{
    const struct connector_instance *input = request->flow.input;
    const char *plugin = api_request_get_text(request, "plugin");
    struct connector_instance *output =
        connector_instance_new(plugin ? plugin : "", WARREN_OUTPUT, nullptr, request->errors);
    request->instance = output;
    if (!output)
        return api_request_fail(request);
    if (output->plugin != input->plugin)
        return api_request_reject(request, HTTP_BAD_REQUEST, "the flow's input has another plugin");
    connector_instance_copy_connection(output, input);
    const json_t *settings = json_object_get(request->parameters, "settings");
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const char *name, *value;
        g_autofree char *location = g_strdup_printf("message.%zu", i);
        if (json_unpack(json_array_get(settings, i), "{ss ss}", "name", &name, "value", &value) < 0)
            return api_request_reject(request, HTTP_BAD_REQUEST,
                                      "a setting needs a name and a value");
        connector_instance_add_setting(output, name, value, location);
    }
    output->location = g_strdup("message");
    output->owner = request;
    output->host.sent = on_sent;
    output->config.flags = WARREN_ONE_SHOT;
    return true;
}

/* Without the parameter "body", only validates the settings. */
void handle_send(struct api_request *request)
{
    if (!api_request_read_flow(request, false) || !create_sender(request))
        return;
    bool valid = connector_instance_validate(request->instance);
    const struct supervised_flow *entry = find_own_flow(request);
    bool running = entry && entry->is_running;
    if (!api_request_get_text(request, "body"))
        api_response_set_errors(request);
    else if (!valid)
        api_request_fail(request);
    else
        request->work = running ? send_message : declare_and_send;
}
