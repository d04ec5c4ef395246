#include "message_json.h"

static void set_typed_member(json_t *object, json_t *types, warren_bytes name,
                             const warren_value *value)
{
    json_t *type;
    json_object_setn_new(object, name.data, name.size, value_to_json(value, &type));
    if (type)
        json_object_setn_new(types, name.data, name.size, type);
}

json_t *message_head_to_json(const warren_message *message)
{
    json_t *object = json_object();
    json_auto_t *types = json_object();
    for (uint64_t i = 0; i < message->properties.count; i++)
        set_typed_member(object, types, message->properties.items[i].name,
                         &message->properties.items[i].value);
    warren_value headers = value_from_fields(message->headers.items, message->headers.count);
    set_typed_member(object, types, bytes_from_string("headers"), &headers);
    if (json_object_size(types))
        json_object_set(object, "types", types);
    return object;
}

/* Returns true if `bytes` is valid UTF-8. Unlike GLib, JSON permits NUL. */
static bool is_text(warren_bytes bytes)
{
    const char *end;
    while (bytes.size && !g_utf8_validate_len(bytes.data, bytes.size, &end)) {
        if (*end)
            return false;
        bytes =
            (warren_bytes){.data = end + 1, .size = bytes.size - (uint64_t)(end + 1 - bytes.data)};
    }
    return true;
}

static const char *get_body_key(bool text)
{
    return text ? "body" : "body-base64";
}

json_t *message_to_json(const warren_message *message)
{
    json_t *object = message_head_to_json(message);
    warren_bytes body = message->body.size ? message->body : bytes_from_string("");
    bool text = is_text(body);
    json_object_set_new(object, get_body_key(text),
                        text ? json_stringn_nocheck(body.data, body.size) : base64_to_json(body));
    return object;
}

static bool read_body(const char *name, const json_t *json, struct arena *arena, warren_bytes *body,
                      GError **error)
{
    if (body->data)
        return host_error_set(error, "cannot be combined with another body");
    if (strcmp(name, "body-base64") == 0)
        return base64_from_json(json, arena, body, error);
    *body = (warren_bytes){.data = json_string_value(json), .size = json_string_length(json)};
    /* Serializing a non-string value again could change it: 1.10 would become 1.1. */
    if (!body->data)
        return host_error_set(error, "must be a string; to send each line as it is, use --lines");
    return true;
}

static bool read_headers(const json_t *json, const json_t *type, struct arena *arena,
                         warren_fields *headers, GError **error)
{
    warren_value table;
    if (!value_from_json(json, type, arena, &table, error))
        return false;
    if (table.type == WARREN_TABLE)
        *headers = table.as.fields;
    else if (table.type != WARREN_VOID)
        return host_error_set(error, "must be an object");
    return true;
}

bool message_from_json(const json_t *json, struct arena *arena, warren_message *message,
                       GError **error)
{
    const json_t *types = json_object_get(json, "types");
    warren_field *properties = arena_alloc(arena, json_object_size(json), sizeof *properties);
    *message = (warren_message){.properties.items = properties};
    if (!json_is_object(json) || !properties)
        return host_error_set(error,
                              "a message must be a JSON object, such as {\"body\": \"hello\"}");
    if (types && !json_is_object(types))
        return host_error_set(error, "\"types\" must be an object");

    const char *name;
    json_t *item;
    json_object_foreach ((json_t *)json, name, item) {
        const json_t *type = json_object_get(types, name);
        bool is_valid = true;
        if (strcmp(name, "body") == 0 || strcmp(name, "body-base64") == 0) {
            is_valid = read_body(name, item, arena, &message->body, error);
        } else if (strcmp(name, "headers") == 0) {
            is_valid = read_headers(item, type, arena, &message->headers, error);
        } else if (strcmp(name, "types") != 0 && !json_is_null(item)) {
            warren_field *property = &properties[message->properties.count++];
            property->name =
                (warren_bytes){.data = arena_copy_string(arena, name), .size = strlen(name)};
            is_valid = value_from_json(item, type, arena, &property->value, error);
        }
        if (!is_valid) {
            g_prefix_error(error, "\"%s\" ", name);
            return false;
        }
    }
    return true;
}

static int append_chunk(const char *chunk, size_t size, void *out)
{
    g_string_append_len(out, chunk, (gssize)size);
    return 0;
}

void append_json(GString *out, const json_t *json, bool ascii)
{
    json_dump_callback(json, append_chunk, out,
                       JSON_COMPACT | JSON_ENCODE_ANY | (ascii ? JSON_ENSURE_ASCII : 0));
}

static char *write_escaped_byte(char *cursor, unsigned char byte)
{
    static const char escape_letters[] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                          ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};
    if (byte >= ' ' && byte != '"' && byte != '\\') {
        *cursor++ = (char)byte;
    } else if (escape_letters[byte]) {
        *cursor++ = '\\';
        *cursor++ = escape_letters[byte];
    } else {
        cursor = stpcpy(cursor, byte < 0x10 ? "\\u000" : "\\u001");
        *cursor++ = "0123456789ABCDEF"[byte % 0x10];
    }
    return cursor;
}

static void append_escaped(GString *out, warren_bytes text)
{
    enum { CHUNK_SIZE = 1024, MAX_ESCAPE_SIZE = 6 };
    for (uint64_t offset = 0; offset < text.size;) {
        char escaped[CHUNK_SIZE * MAX_ESCAPE_SIZE], *end = escaped;
        for (uint64_t chunk_end = MIN(offset + CHUNK_SIZE, text.size); offset < chunk_end; offset++)
            end = write_escaped_byte(end, (unsigned char)text.data[offset]);
        g_string_append_len(out, escaped, end - escaped);
    }
}

void append_json_with_body(GString *out, const json_t *head, warren_bytes body)
{
    bool text = is_text(body);
    g_autofree char *encoded =
        text ? nullptr : g_base64_encode((const guchar *)body.data, body.size);
    append_json(out, head, false);
    out->str[out->len - 1] = ',';
    g_string_append(g_string_append(g_string_append_c(out, '"'), get_body_key(text)), "\":\"");
    if (text)
        append_escaped(out, body);
    else
        g_string_append(out, encoded);
    g_string_append(out, "\"}");
}
