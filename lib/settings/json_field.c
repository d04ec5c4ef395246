#include "json_field.h"

#include <jansson.h>

#include "parse.h"

json_t *json_field_parse(warren_bytes body, struct error *error)
{
    json_error_t status;
    bytes_skip_prefix(&body, UTF8_BOM);
    json_t *root = json_loadb(body.size ? body.data : "", body.size,
                              JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL |
                                  JSON_REJECT_DUPLICATES,
                              &status);
    if (!root && json_error_code(&status) == json_error_out_of_memory)
        error_set_no_memory(error);
    else if (!root)
        error_set(error, ERROR_PERMANENT, nullptr, "the body is not JSON: line %d, column %d: %s",
                  status.line, status.column, status.text);
    return root;
}

void json_field_release(json_t *root)
{
    json_decref(root);
}

/* ---- Positions in text that is known to be valid JSON ---- */

static bool is_separator(char character)
{
    return character == ',' || character == ':' || (unsigned char)character <= ' ';
}

static const char *skip_separators(const char *position, const char *end)
{
    while (position < end && is_separator(*position))
        position++;
    return position;
}

/* Returns the end of the value, or of the key, that starts at `position`. */
static const char *skip_value(const char *position, const char *end)
{
    for (size_t depth = 0; position < end; position++) {
        bool is_closing = *position == '}' || *position == ']';
        if (!depth && (is_closing || is_separator(*position)))
            break;
        if (*position == '"')
            for (position++; *position != '"'; position++)
                position += *position == '\\';
        else
            depth = depth + (*position == '{' || *position == '[') - is_closing;
    }
    return position;
}

/* `position` is at an object or an array. Returns the start of its value or key number `index`. */
static const char *find_item(const char *position, const char *end, size_t index)
{
    position = skip_separators(position + 1, end);
    while (index--)
        position = skip_separators(skip_value(position, end), end);
    return position;
}

/* ---- Paths ---- */

static bool parse_decimal_integer(warren_bytes text, int64_t *integer)
{
    char copy[24];
    if (!text.size || text.size >= sizeof copy)
        return false;
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    return parse_integer(copy, integer);
}

/* Returns the member `name`, and in `item_index` its index among the keys and values of `parent`.
 * Jansson keeps the order of an object's members. */
static const json_t *find_child(const json_t *parent, warren_bytes name, size_t *item_index)
{
    int64_t index;
    if (json_is_array(parent) && parse_decimal_integer(name, &index) && index >= 0) {
        *item_index = (size_t)index;
        return json_array_get(parent, *item_index);
    }
    const json_t *child = json_object_getn(parent, name.data, name.size);
    *item_index = 1;
    for (void *member = child ? json_object_iter((json_t *)parent) : nullptr;
         member && !bytes_equal(name, (warren_bytes){.data = json_object_iter_key(member),
                                                     .size = json_object_iter_key_len(member)});
         member = json_object_iter_next((json_t *)parent, member))
        *item_index += 2;
    return child;
}

static warren_value convert_field(const json_t *field, warren_bytes text)
{
    int64_t integer;
    if (json_is_string(field))
        return value_from_text(
            (warren_bytes){.data = json_string_value(field), .size = json_string_length(field)});
    if (json_is_null(field))
        return (warren_value){.type = WARREN_VOID};
    if (json_is_boolean(field))
        return value_from_integer(WARREN_BOOLEAN, json_is_true(field));
    if (json_is_number(field) && !bytes_equal_string(text, "-0") &&
        parse_decimal_integer(text, &integer))
        return value_from_integer(WARREN_INT64, integer);
    return value_from_text(text);
}

bool json_field_find(const json_t *root, warren_bytes body, warren_bytes path, warren_value *value)
{
    bytes_skip_prefix(&body, UTF8_BOM);
    const char *end = body.data + body.size, *position = skip_separators(body.data, end);
    const json_t *field = root;
    for (const char *step = path.data, *path_end = path.data + path.size;;) {
        const char *dot = memchr(step, '.', (size_t)(path_end - step));
        size_t index;
        field = find_child(
            field, (warren_bytes){.data = step, .size = (size_t)((dot ? dot : path_end) - step)},
            &index);
        if (!field)
            return false;
        position = find_item(position, end, index);
        if (!dot)
            break;
        step = dot + 1;
    }
    *value = convert_field(
        field,
        (warren_bytes){.data = position, .size = (size_t)(skip_value(position, end) - position)});
    return true;
}
