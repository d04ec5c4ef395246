#include "value_json.h"

#include <math.h>

#define TEXT_IN_BASE64 "text-base64"
#define TOO_LARGE "is too large for the available memory"
#define SHAPE_MISMATCH "has a type of another shape than its value"

static const char *const type_names[] = {
    [WARREN_VOID] = "void",       [WARREN_BOOLEAN] = "boolean",     [WARREN_INT8] = "int8",
    [WARREN_INT16] = "int16",     [WARREN_INT32] = "int32",         [WARREN_INT64] = "int64",
    [WARREN_UINT8] = "uint8",     [WARREN_UINT16] = "uint16",       [WARREN_UINT32] = "uint32",
    [WARREN_UINT64] = "uint64",   [WARREN_TIMESTAMP] = "timestamp", [WARREN_DECIMAL] = "decimal",
    [WARREN_FLOAT32] = "float32", [WARREN_FLOAT64] = "float64",     [WARREN_TEXT] = "text",
    [WARREN_BYTES] = "bytes",
};

/* ---- To JSON ---- */

json_t *base64_to_json(warren_bytes bytes)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes.data, bytes.size);
    return json_string_nocheck(encoded);
}

static json_t *scalar_to_json(const warren_value *value, const char **type)
{
    char buffer[SCALAR_TEXT_SIZE];
    int64_t integer;
    json_t *json;
    *type = type_names[value->type];
    if (value_to_integer(value, &integer)) {
        *type = value->type == WARREN_INT64 ? nullptr : *type;
        return json_integer(integer);
    }
    switch (value->type) {
    case WARREN_VOID:
    case WARREN_BOOLEAN:
        *type = nullptr;
        return value->type == WARREN_VOID ? json_null() : json_boolean(value->as.integer);
    case WARREN_TEXT:
        json = json_stringn(value->as.bytes.size ? value->as.bytes.data : "", value->as.bytes.size);
        *type = json ? nullptr : TEXT_IN_BASE64;
        return json ? json : base64_to_json(value->as.bytes);
    case WARREN_BYTES:
        return base64_to_json(value->as.bytes);
    case WARREN_FLOAT32:
    case WARREN_FLOAT64:
        if (!isfinite(value->as.real))
            break;
        /* Many tools rewrite 5.0 as 5, so an integral value keeps its type name. */
        if (value->type == WARREN_FLOAT64 && value->as.real != trunc(value->as.real))
            *type = nullptr;
        return json_real(value->as.real);
    default:
        break;
    }
    return json_string(value_to_text(value, buffer).data);
}

/* Converts an array, or with `has_names`, a table whose names cannot be JSON keys, which becomes
 * [name, value] pairs. */
static json_t *list_to_json(warren_fields fields, bool has_names, json_t **type)
{
    json_t *list = json_array(), *types = json_array();
    bool has_types = false;
    for (uint64_t i = 0; i < fields.count; i++) {
        json_t *item_type, *item = value_to_json(&fields.items[i].value, &item_type);
        if (has_names)
            item = json_pack("[oo]", base64_to_json(fields.items[i].name), item);
        json_array_append_new(list, item);
        json_array_append_new(types, item_type ? item_type : json_null());
        has_types |= item_type != nullptr;
    }
    *type = has_names   ? json_pack("{sO}", "pairs", types)
            : has_types ? json_incref(types)
                        : nullptr;
    json_decref(types);
    return list;
}

/* Returns an object with the names of `fields` in order and null values, or null if a name is
 * repeated or is not UTF-8. */
static json_t *create_object_with_keys(warren_fields fields)
{
    json_auto_t *object = json_object();
    for (uint64_t i = 0; i < fields.count; i++) {
        warren_bytes name =
            fields.items[i].name.size ? fields.items[i].name : bytes_from_string("");
        if (g_utf8_validate_len(name.data, name.size, nullptr))
            json_object_setn_new_nocheck(object, name.data, name.size, json_null());
        if (json_object_size(object) == i)
            return nullptr;
    }
    return g_steal_pointer(&object);
}

static json_t *table_to_json(warren_fields fields, json_t **type)
{
    json_t *object = create_object_with_keys(fields);
    if (!object)
        return list_to_json(fields, true, type);
    void *member = json_object_iter(object);
    for (uint64_t i = 0; i < fields.count; i++, member = json_object_iter_next(object, member)) {
        json_t *item_type;
        json_object_iter_set_new(object, member, value_to_json(&fields.items[i].value, &item_type));
        if (item_type && !*type)
            *type = json_object();
        if (item_type)
            json_object_set_new_nocheck(*type, json_object_iter_key(member), item_type);
    }
    return object;
}

json_t *value_to_json(const warren_value *value, json_t **type)
{
    *type = nullptr;
    if (value->type == WARREN_TABLE)
        return table_to_json(value->as.fields, type);
    if (value->type == WARREN_ARRAY)
        return list_to_json(value->as.fields, false, type);
    if (value->type > WARREN_TABLE)
        return json_null();
    const char *name;
    json_t *json = scalar_to_json(value, &name);
    *type = name ? json_string_nocheck(name) : nullptr;
    return json;
}

/* ---- From JSON ---- */

struct json_reader {
    struct arena *arena;
    GError **error;
    int depth;
};

static bool read_value(struct json_reader *reader, const json_t *json, const json_t *type,
                       warren_value *value);

bool base64_from_json(const json_t *json, struct arena *arena, warren_bytes *bytes, GError **error)
{
    const char *text = json_string_value(json);
    size_t length = json_string_length(json);
    /* GLib's decoder skips invalid characters, so invalid input would decode to other bytes. */
    size_t digits = text ? strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/") : 0;
    if (!text || length % 4 || length - digits > 2 || digits + strspn(text + digits, "=") != length)
        return host_error_set(error, "is not base64");
    char *decoded = arena_copy(arena, text, length);
    if (!decoded)
        return host_error_set(error, TOO_LARGE);
    gsize size = 0;
    if (length)
        g_base64_decode_inplace(decoded, &size);
    *bytes = (warren_bytes){.data = decoded, .size = size};
    return true;
}

static bool read_decimal(const char *text, warren_value *value)
{
    const char *point = strchr(text, '.');
    g_autoptr(GString) digits = g_string_new(text);
    if (point)
        g_string_erase(digits, point - text, 1);
    value->scale = point ? (uint32_t)strlen(point + 1) : 0;
    return g_ascii_string_to_unsigned(digits->str, 10, 0, UINT32_MAX, &value->as.natural, nullptr);
}

/* Returns false if `json` cannot be converted to `value->type`. */
static bool read_scalar(struct arena *arena, const json_t *json, warren_value *value)
{
    const char *text = json_string_value(json);
    char *end = nullptr;
    switch (value->type) {
    case WARREN_VOID:
        return json_is_null(json);
    case WARREN_BOOLEAN:
        value->as.integer = json_is_true(json);
        return json_is_boolean(json);
    case WARREN_TEXT:
        value->as.bytes.size = json_string_length(json);
        value->as.bytes.data = text ? arena_copy(arena, text, value->as.bytes.size) : nullptr;
        return value->as.bytes.data != nullptr;
    case WARREN_DECIMAL:
        return text && read_decimal(text, value);
    case WARREN_FLOAT32:
    case WARREN_FLOAT64:
        value->as.real = text ? g_ascii_strtod(text, &end) : json_number_value(json);
        return text ? *text && !*end : json_is_number(json);
    default:
        if (text && value->type >= WARREN_UINT8)
            return g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, &value->as.natural, nullptr);
        value->as.integer = json_integer_value(json);
        return json_is_integer(json) && (value->type < WARREN_UINT8 || value->as.integer >= 0);
    }
}

static bool read_typed_scalar(struct json_reader *reader, const json_t *json, const json_t *type,
                              warren_value *value)
{
    const char *name = json_string_value(type);
    if (!name)
        return host_error_set(reader->error, SHAPE_MISMATCH);
    bool is_encoded_text = strcmp(name, TEXT_IN_BASE64) == 0;
    uint32_t type_id = is_encoded_text ? WARREN_TEXT : 0;
    while (!is_encoded_text && strcmp(name, type_names[type_id]) != 0)
        if (++type_id == G_N_ELEMENTS(type_names))
            return host_error_set(reader->error, "has the unknown type \"%s\"", name);
    *value = (warren_value){.type = type_id};
    if (is_encoded_text || type_id == WARREN_BYTES)
        return base64_from_json(json, reader->arena, &value->as.bytes, reader->error);
    if (!read_scalar(reader->arena, json, value) || !value_is_in_range(value))
        return host_error_set(reader->error, "does not fit the type %s", name);
    return true;
}

static bool read_object(struct json_reader *reader, const json_t *json, const json_t *types,
                        warren_field *items)
{
    const char *name;
    json_t *item;
    if (!json_is_object(types))
        return host_error_set(reader->error, SHAPE_MISMATCH);
    json_object_foreach ((json_t *)json, name, item) {
        items->name =
            (warren_bytes){.data = arena_copy_string(reader->arena, name), .size = strlen(name)};
        if (!read_value(reader, item, json_object_get(types, name), &items++->value)) {
            g_prefix_error(reader->error, "\"%s\" ", name);
            return false;
        }
    }
    return true;
}

static bool read_list(struct json_reader *reader, const json_t *json, const json_t *types,
                      bool has_names, warren_field *items)
{
    if (!json_is_array(types))
        return host_error_set(reader->error, SHAPE_MISMATCH);
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *item = json_array_get(json, i);
        if (has_names && json_array_size(item) != 2)
            return host_error_set(reader->error, "is not a list of [name, value] pairs");
        if (has_names && !base64_from_json(json_array_get(item, 0), reader->arena, &items[i].name,
                                           reader->error))
            return false;
        if (!read_value(reader, has_names ? json_array_get(item, 1) : item,
                        json_array_get(types, i), &items[i].value))
            return false;
    }
    return true;
}

static bool read_plain_value(struct json_reader *reader, const json_t *json, warren_value *value)
{
    struct error cause;
    if (!value_from_plain_json(json, reader->depth, reader->arena, value, &cause))
        return host_error_set(reader->error, "%s", cause.text);
    return true;
}

static bool read_value(struct json_reader *reader, const json_t *json, const json_t *type,
                       warren_value *value)
{
    if (!type || json_is_null(type))
        return read_plain_value(reader, json, value);
    if (!json_is_object(json) && !json_is_array(json))
        return read_typed_scalar(reader, json, type, value);

    size_t count = json_is_object(json) ? json_object_size(json) : json_array_size(json);
    const json_t *pairs = json_is_array(json) ? json_object_get(type, "pairs") : nullptr;
    warren_field *items = arena_alloc(reader->arena, count, sizeof *items);
    if (reader->depth++ > WARREN_MAX_DEPTH)
        return host_error_set(reader->error, "is nested more than %d deep", WARREN_MAX_DEPTH);
    if (!items)
        return host_error_set(reader->error, TOO_LARGE);
    *value = (warren_value){.type = json_is_array(json) && !pairs ? WARREN_ARRAY : WARREN_TABLE,
                            .as.fields = {items, count}};
    bool is_read = json_is_object(json)
                       ? read_object(reader, json, type, items)
                       : read_list(reader, json, pairs ? pairs : type, pairs, items);
    reader->depth--;
    return is_read;
}

bool value_from_json(const json_t *json, const json_t *type, struct arena *arena,
                     warren_value *value, GError **error)
{
    if (!read_value(&(struct json_reader){.arena = arena, .error = error}, json, type, value))
        return false;
    if (arena->failed)
        return host_error_set(error, TOO_LARGE);
    return true;
}
