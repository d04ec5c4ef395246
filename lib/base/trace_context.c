#include "trace_context.h"

#include <stdio.h>

/* A traceparent is VERSION-TRACE-PARENT-FLAGS. */
enum { TRACE_ID_OFFSET = 3, TRACE_ID_SIZE = 32, MAX_LABEL_ID_SIZE = 80 };

const char *const trace_header_names[TRACE_HEADER_COUNT] = {"traceparent", "tracestate", "baggage"};

uint64_t trace_context_inherit(const warren_message *origin, warren_field *headers, uint64_t count)
{
    warren_fields own = {.items = headers, .count = count};
    bool has_parent = fields_find(own, bytes_from_string("traceparent"));
    for (size_t i = 0; i < TRACE_HEADER_COUNT; i++) {
        warren_bytes name = bytes_from_string(trace_header_names[i]);
        const warren_value *value = fields_find(origin->headers, name);
        if (value && !fields_find(own, name) &&
            !(has_parent && bytes_equal_string(name, "tracestate")))
            headers[count++] = (warren_field){.name = name, .value = *value};
    }
    return count;
}

static warren_bytes get_trace_id(const warren_message *message)
{
    warren_bytes parent = fields_get_bytes(message->headers, "traceparent");
    if (parent.size < TRACE_ID_OFFSET + TRACE_ID_SIZE)
        return (warren_bytes){};
    return (warren_bytes){.data = parent.data + TRACE_ID_OFFSET, .size = TRACE_ID_SIZE};
}

struct message_label message_format_label(const warren_message *message)
{
    const struct {
        const char *name;
        warren_bytes value;
    } ids[] = {
        {.name = "message-id", .value = fields_get_bytes(message->properties, "message-id")},
        {.name = "correlation-id",
         .value = fields_get_bytes(message->properties, "correlation-id")},
        {.name = "trace-id", .value = get_trace_id(message)},
    };
    struct message_label label = {};
    size_t length = 0;
    for (size_t i = 0; i < LENGTH(ids); i++)
        if (ids[i].value.size)
            length += (size_t)snprintf(
                label.text + length, sizeof label.text - length, "%s%s %.*s", length ? ", " : " (",
                ids[i].name, (int)MIN(ids[i].value.size, MAX_LABEL_ID_SIZE), ids[i].value.data);
    if (length)
        label.text[length] = ')';
    return label;
}
