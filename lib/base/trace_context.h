/* What links a message to a trace: the W3C trace context headers, and its ids for a log line. */
#pragma once

#include "value.h"

enum { TRACE_HEADER_COUNT = 3 };

extern const char *const trace_header_names[TRACE_HEADER_COUNT];

/* Appends the trace headers of `origin` to the `count` in `headers`, and returns the new count.
 * `headers` needs space for TRACE_HEADER_COUNT more. A tracestate belongs to its traceparent, so
 * neither is appended if `headers` has a traceparent. */
uint64_t trace_context_inherit(const warren_message *origin, warren_field *headers, uint64_t count);

struct message_label {
    char text[256];
};

/* Returns " (message-id A, correlation-id B, trace-id C)" with those that `message` has, or "". */
struct message_label message_format_label(const warren_message *message);
