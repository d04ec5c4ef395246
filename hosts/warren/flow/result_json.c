#include "result_json.h"

#include <errno.h>

#include "memory.h"
#include "name_suggestion.h"

bool validate_property_name(const struct descriptor *descriptor, warren_bytes name,
                            const char *hint, GError **error)
{
    if (descriptor_has_property(descriptor, name))
        return true;
    struct name_suggestion suggestion = {.typed = name.data};
    name_suggestion_consider(&suggestion, "body");
    name_suggestion_consider(&suggestion, "headers");
    for (const struct listed_value *property = descriptor->properties; property;
         property = property->next)
        name_suggestion_consider(&suggestion, property->value);
    if (suggestion.best)
        return host_error_set(error, "a message has no \"%s\"; did you mean \"%s\"?", name.data,
                              suggestion.best);
    return host_error_set(error, "a message has no \"%s\"; %s", name.data, hint);
}

static bool validate_property(const struct flow_config *config, const warren_field *property,
                              GError **error)
{
    if (bytes_equal_string(property->name, OUTPUT_PROPERTY)) {
        char buffer[SCALAR_TEXT_SIZE];
        warren_bytes name = value_to_text(&property->value, buffer);
        if (flow_config_find_output(config, name) >= 0)
            return true;
        return host_error_set(error, "the flow has no output named \"%.*s\"",
                              BYTES_ARGUMENTS(name));
    }
    for (size_t i = 0; i < config->output_count; i++)
        if (descriptor_has_property(&config->outputs[i]->descriptor, property->name))
            return true;
    return validate_property_name(&config->input->descriptor, property->name,
                                  "put the data in \"body\", as a string", error);
}

static bool read_message(json_t *json, const struct flow_config *config, struct arena *arena,
                         warren_message *message, GError **error)
{
    /* A worker may return its request with changes. */
    if (json_object_get(json, "id") && json_object_del(json, "attempt") == 0)
        json_object_del(json, "id");
    const json_t *body = json_object_get(json, "body");
    if (body && !json_is_string(body))
        return host_error_set(error, "\"body\" must be a string");
    if (!message_from_json(json, arena, message, error))
        return false;
    for (uint64_t i = 0; i < message->properties.count; i++)
        if (!validate_property(config, &message->properties.items[i], error))
            return false;
    if (!message->body.data)
        return host_error_set(error, "the message has no \"body\"");
    if (body)
        message->body.data = arena_copy(arena, message->body.data, message->body.size);
    return true;
}

static void fail_result(warren_result *result, struct arena *arena, size_t index, const char *cause)
{
    *result = (warren_result){
        .size = sizeof *result,
        .verdict = WARREN_FAILED,
        .reason = arena_format(arena, "message %zu of the result: %s", index + 1, cause)};
}

void result_read_array(const json_t *array, const struct flow_config *config, struct arena *arena,
                       warren_result *result)
{
    size_t count = json_array_size(array);
    warren_message *messages = arena_alloc(arena, count, sizeof *messages);
    result->reply = bytes_from_string("");
    result->messages = messages;
    result->message_count = count;
    g_autoptr(GError) error = nullptr;
    for (size_t i = 0; i < count && !arena->failed && !error; i++)
        if (!read_message(json_array_get(array, i), config, arena, &messages[i], &error))
            fail_result(result, arena, i, error ? error->message : "out of memory");
    if (arena->failed)
        *result = OUT_OF_MEMORY_RESULT;
}

static bool skip_white_space(warren_bytes *text)
{
    for (; text->size && g_ascii_isspace(*text->data); text->size--)
        text->data++;
    return text->size > 0;
}

void result_read_text(warren_bytes text, const struct flow_config *config, struct arena *arena,
                      warren_result *result)
{
    json_auto_t *array = json_array();
    bytes_skip_prefix(&text, UTF8_BOM);
    while (skip_white_space(&text)) {
        json_error_t error;
        errno = 0;
        json_t *json =
            json_loadb(text.data, text.size, JSON_READ_FLAGS | JSON_DISABLE_EOF_CHECK, &error);
        if (json_array_append_new(array, json) < 0) {
            /* Jansson reports a failed allocation as a syntax error. */
            if (errno == ENOMEM)
                *result = OUT_OF_MEMORY_RESULT;
            else
                fail_result(result, arena, json_array_size(array),
                            arena_format(arena, "not JSON: %s", error.text));
            return;
        }
        text.data += error.position;
        text.size -= (uint64_t)error.position;
    }
    result_read_array(array, config, arena, result);
}
