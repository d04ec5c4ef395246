#include "request.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "template.h"
#include "trace_context.h"

struct builder {
    const struct config *config;
    struct request *request;
    struct variable_scope scope;
    struct buffer line;
    struct error error;
};

static void builder_release(struct builder *builder)
{
    variable_scope_release(&builder->scope);
    buffer_release(&builder->line);
}

/* ---- The URL ---- */

static bool append_percent_encoded(struct buffer *out, warren_bytes text)
{
    char *escaped = text.size ? curl_easy_escape(nullptr, text.data, (int)text.size) : nullptr;
    bool is_escaped = escaped || !text.size;
    if (escaped)
        buffer_append(out, escaped, strlen(escaped));
    curl_free(escaped);
    return is_escaped;
}

static bool append_url_value(struct buffer *url, warren_bytes text, struct error *error)
{
    enum { MAX_VALUE_SIZE = 8192 };
    if (text.size > MAX_VALUE_SIZE)
        return error_set(error, ERROR_PERMANENT, nullptr, "a value exceeds %d bytes",
                         MAX_VALUE_SIZE);
    bool starts_segment =
        url->bytes[url->end - 1] == '/' && !memchr(buffer_get_data(url), '?', buffer_get_size(url));
    if (starts_segment && !text.size)
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "an empty value would remove a segment of the path");
    return append_percent_encoded(url, text) ? true : error_set_no_memory(error);
}

/* Percent-encoding leaves dots as they are, and a server resolves the segments "." and "..". */
static bool has_dot_segment(const char *url)
{
    const char *end = url + strcspn(url, "?#");
    for (const char *slash = url; (slash = memchr(slash, '/', (size_t)(end - slash))); slash++) {
        size_t dot_count = strspn(slash + 1, ".");
        if (dot_count && dot_count <= 2 &&
            (slash + 1 + dot_count == end || slash[1 + dot_count] == '/'))
            return true;
    }
    return false;
}

static bool set_url(struct builder *builder)
{
    struct request *request = builder->request;
    struct buffer *url = &builder->line;
    warren_bytes template = bytes_from_string(builder->config->url);
    request->url = template.data;
    if (template_is_fixed(template))
        return true;
    if (template_append(template, &builder->scope, append_url_value, url, &builder->error)) {
        request->url = arena_copy(&request->arena, buffer_get_data(url), buffer_get_size(url));
        if (!request->url)
            return error_set_no_memory(&builder->error);
        if (!has_dot_segment(request->url))
            return true;
        error_set(&builder->error, ERROR_PERMANENT, nullptr,
                  "a value would make . or .. a segment of the path");
    }
    return error_set(&builder->error, builder->error.kind, nullptr, "url: %s", builder->error.text);
}

/* ---- Headers ---- */

static bool is_header_text(warren_bytes text)
{
    for (uint64_t i = 0; i < text.size; i++)
        if (((unsigned char)text.data[i] < ' ' && text.data[i] != '\t') || text.data[i] == 0x7F)
            return false;
    return true;
}

/* To libcurl, "NAME;" is an empty header, and "NAME:" removes one of its own. */
static bool add_line(struct builder *builder, const char *name, const char *separator,
                     warren_bytes value)
{
    struct buffer *line = &builder->line;
    buffer_consume(line, buffer_get_size(line));
    buffer_append(line, name, strlen(name));
    buffer_append(line, separator, strlen(separator));
    buffer_append(line, value.data, value.size);
    buffer_append(line, "", 1);
    struct curl_slist *headers =
        line->failed ? nullptr
                     : curl_slist_append(builder->request->headers, buffer_get_data(line));
    if (!headers)
        return error_set_no_memory(&builder->error);
    builder->request->headers = headers;
    return true;
}

static bool add_header(struct builder *builder, const char *name, warren_bytes value)
{
    if (!is_header_text(value))
        return error_set(
            &builder->error, ERROR_PERMANENT, nullptr,
            "the value for the header %s has a line break or another control character", name);
    return add_line(builder, name, value.size ? ": " : ";", value);
}

static bool add_configured_header(struct builder *builder, const warren_field *header)
{
    char buffer[SCALAR_TEXT_SIZE];
    warren_value value = header->value;
    if (value.type == WARREN_TEXT &&
        !template_expand(header->value.as.bytes, &builder->scope, &value, &builder->error))
        return error_set(&builder->error, builder->error.kind, nullptr, "header: %s",
                         builder->error.text);
    if (value_has_fields(&value))
        return error_set(&builder->error, ERROR_PERMANENT, nullptr,
                         "the header %s cannot be a table or an array", header->name.data);
    return value.type == WARREN_VOID ||
           add_header(builder, header->name.data, value_to_text(&value, buffer));
}

static bool is_configured(const struct config *config, const char *name)
{
    for (uint64_t i = 0; i < config->headers.count; i++)
        if (strcasecmp(config->headers.items[i].name.data, name) == 0)
            return true;
    return false;
}

/* Does nothing if `value` is empty, or if the settings have that header. */
static bool add_default_header(struct builder *builder, const char *name, warren_bytes value)
{
    return !value.size || is_configured(builder->config, name) || add_header(builder, name, value);
}

/* A malformed trace context is no reason to fail a message. */
static bool add_trace_headers(struct builder *builder, const warren_message *message,
                              const warren_message *origin)
{
    warren_field headers[TRACE_HEADER_COUNT];
    uint64_t count =
        trace_context_inherit(origin, headers, trace_context_inherit(message, headers, 0));
    for (uint64_t i = 0; i < count; i++)
        if (value_has_bytes(&headers[i].value) && is_header_text(headers[i].value.as.bytes) &&
            !add_default_header(builder, headers[i].name.data, headers[i].value.as.bytes))
            return false;
    return true;
}

static bool add_idempotency_key(struct builder *builder, warren_bytes id)
{
    [[gnu::cleanup(buffer_release)]] struct buffer encoded = {};
    if (!is_header_text(id)) {
        if (!append_percent_encoded(&encoded, id) || encoded.failed)
            return error_set_no_memory(&builder->error);
        id = (warren_bytes){.data = buffer_get_data(&encoded), .size = buffer_get_size(&encoded)};
    }
    return add_default_header(builder, "Idempotency-Key", id);
}

/* In AMQP, content-encoding is often a character set, which HTTP would take for a compression. */
static bool add_content_headers(struct builder *builder, const warren_message *message)
{
    static const char *const codings[] = {"gzip", "deflate", "br", "zstd"};
    warren_bytes type = fields_get_bytes(message->properties, "content-type");
    warren_bytes encoding = fields_get_bytes(message->properties, "content-encoding");
    for (size_t i = 0; i < LENGTH(codings); i++)
        if (bytes_equal_string(encoding, codings[i]) &&
            !add_default_header(builder, "Content-Encoding", encoding))
            return false;
    return add_default_header(builder, "Content-Type",
                              type.size ? type : bytes_from_string("application/octet-stream"));
}

static bool set_headers(struct builder *builder, const warren_message *message, uint32_t attempt)
{
    const struct config *config = builder->config;
    for (uint64_t i = 0; i < config->headers.count; i++)
        if (!add_configured_header(builder, &config->headers.items[i]))
            return false;
    char attempt_text[16];
    snprintf(attempt_text, sizeof attempt_text, "%u", attempt);
    return (!builder->request->body.data || add_content_headers(builder, message)) &&
           add_trace_headers(builder, message, builder->scope.message) &&
           add_idempotency_key(builder, fields_get_bytes(message->properties, "message-id")) &&
           add_default_header(builder, "Warren-Attempt", bytes_from_string(attempt_text)) &&
           add_line(builder, "Expect", ":", (warren_bytes){});
}

/* ---- Requests ---- */

struct request *request_new(const struct config *config, const warren_message *message,
                            const warren_message *origin, uint32_t attempt)
{
    struct request *request = calloc(1, sizeof *request);
    if (!request)
        return nullptr;
    [[gnu::cleanup(builder_release)]] struct builder builder = {
        .config = config,
        .request = request,
        .scope = {
            .message = origin ? origin : message, .body = message->body, .arena = &request->arena}};
    if (strcmp(config->method, "GET") != 0)
        request->body = (warren_bytes){
            .data = arena_copy(&request->arena, message->body.data, message->body.size),
            .size = message->body.size};
    bool is_built = set_url(&builder) && set_headers(&builder, message, attempt);
    if (request->arena.failed || (!is_built && builder.error.kind != ERROR_PERMANENT)) {
        request_free(request);
        return nullptr;
    }
    if (!is_built)
        request_settle(request, WARREN_REFUSED, WARREN_OUTCOME_INVALID, "%s", builder.error.text);
    return request;
}

void request_free(struct request *request)
{
    curl_slist_free_all(request->headers);
    buffer_release(&request->response_body);
    arena_release(&request->arena);
    free(request);
}

void request_settle(struct request *request, uint32_t outcome, uint64_t flags, const char *format,
                    ...)
{
    char text[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *reason = arena_copy_string(&request->arena, text);
    request->outcome.outcome = outcome;
    request->outcome.flags = flags;
    request->outcome.reason = reason ? reason : "out of memory while storing the reason";
}
