#include "plain_json.h"

static bool check_allocations(const struct arena *arena, struct error *error)
{
    if (arena->failed)
        return error_set(error, ERROR_TRANSIENT, nullptr, "is too large for the available memory");
    return true;
}

static warren_bytes copy_bytes(struct arena *arena, const char *data, size_t size)
{
    return (warren_bytes){.data = arena_copy(arena, data, size), .size = size};
}

static warren_value convert_scalar(const json_t *json, struct arena *arena)
{
    switch (json_typeof(json)) {
    case JSON_STRING:
        return value_from_text(
            copy_bytes(arena, json_string_value(json), json_string_length(json)));
    case JSON_INTEGER:
        return value_from_integer(WARREN_INT64, json_integer_value(json));
    case JSON_REAL:
        return (warren_value){.type = WARREN_FLOAT64, .as.real = json_real_value(json)};
    case JSON_TRUE:
    case JSON_FALSE:
        return value_from_integer(WARREN_BOOLEAN, json_is_true(json));
    default:
        return (warren_value){.type = WARREN_VOID};
    }
}

bool value_from_plain_json(const json_t *json, int depth, struct arena *arena, warren_value *value,
                           struct error *error)
{
    bool is_object = json_is_object(json);
    if (!is_object && !json_is_array(json)) {
        *value = convert_scalar(json, arena);
        return check_allocations(arena, error);
    }
    if (depth > WARREN_MAX_DEPTH)
        return error_set(error, ERROR_PERMANENT, nullptr, "is nested more than %d deep",
                         WARREN_MAX_DEPTH);
    size_t count = is_object ? json_object_size(json) : json_array_size(json);
    warren_field *items = arena_alloc(arena, count, sizeof *items);
    if (!check_allocations(arena, error))
        return false;

    void *member = json_object_iter((json_t *)json);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = is_object ? json_object_iter_value(member) : json_array_get(json, i);
        if (is_object) {
            items[i].name =
                copy_bytes(arena, json_object_iter_key(member), json_object_iter_key_len(member));
            member = json_object_iter_next((json_t *)json, member);
        }
        if (!value_from_plain_json(item, depth + 1, arena, &items[i].value, error))
            return false;
    }
    *value = (warren_value){.type = is_object ? WARREN_TABLE : WARREN_ARRAY,
                            .as.fields = {items, count}};
    return true;
}
