#include "setting_syntax.h"

#include "plain_json.h"

static const char NAME_CHARACTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
static const char KEY_WHITESPACE[] = " \t\n\f\r";

/* Grows inside the arena, so that arena_wipe() also erases the earlier copies of a secret. */
struct string_builder {
    struct arena *arena;
    char *data;
    size_t length, capacity;
};

static void append(struct string_builder *builder, const char *data, size_t size)
{
    if (builder->length + size >= builder->capacity) {
        size_t capacity = 2 * (builder->length + size) + 16;
        char *grown = arena_alloc(builder->arena, capacity, 1);
        if (!grown)
            return;
        if (builder->data)
            memcpy(grown, builder->data, builder->length);
        builder->data = grown;
        builder->capacity = capacity;
    }
    memcpy(builder->data + builder->length, data, size);
    builder->length += size;
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

size_t get_variable_length(const char *text)
{
    size_t name_length = has_prefix(text, "${") ? strspn(text + 2, NAME_CHARACTERS) : 0;
    return name_length && text[2 + name_length] == '}' ? name_length + 3 : 0;
}

/* Returns the length of the ${NAME} or ${NAME:-text} at the start of `text`, or 0. */
static size_t get_reference_length(const char *text)
{
    size_t name_length = has_prefix(text, "${") ? strspn(text + 2, NAME_CHARACTERS) : 0;
    const char *end =
        name_length && has_prefix(text + 2 + name_length, ":-") ? strchr(text, '}') : nullptr;
    return end ? (size_t)(end + 1 - text) : get_variable_length(text);
}

/* `reference` has `length` bytes, as get_reference_length() has found. */
static bool append_variable(const struct setting_parser *parser, struct string_builder *builder,
                            const char *reference, size_t length, struct error *error)
{
    char *name = arena_copy(parser->arena, reference + 2, length - 3);
    if (!name)
        return error_set_no_memory(error);
    char *separator = strchr(name, ':');
    if (separator)
        *separator = '\0';
    const char *value = parser->get_variable(parser->context, name);
    if (separator && (!value || !*value))
        value = separator + 2;
    if (!value)
        return error_set(error, ERROR_PERMANENT, nullptr, "the environment variable %s is not set",
                         name);
    for (; *value; value++) {
        if (parser->field->variables && has_prefix(value, "${"))
            append(builder, "$", 1);
        append(builder, value, 1);
    }
    return true;
}

const char *setting_expand_text(const struct setting_parser *parser, const char *text,
                                struct error *error)
{
    bool is_template = parser->field->variables;
    struct string_builder builder = {.arena = parser->arena};
    while (*text) {
        size_t length = get_reference_length(text);
        if (has_prefix(text, "$${")) {
            const char *literal = is_template ? "$${" : "${";
            append(&builder, literal, strlen(literal));
            text += 3;
        } else if (length) {
            if (!append_variable(parser, &builder, text, length, error))
                return nullptr;
            text += length;
        } else if (!is_template && has_prefix(text, "${") && strchr(text, '}')) {
            error_set(error, ERROR_PERMANENT, nullptr,
                      "${NAME} reads the environment, and NAME must be in capitals; "
                      "write $${ for a literal ${");
            return nullptr;
        } else {
            append(&builder, text++, 1);
        }
    }
    if (parser->arena->failed) {
        error_set_no_memory(error);
        return nullptr;
    }
    const char *expanded = builder.data ? builder.data : "";
    if (parser->on_expanded)
        parser->on_expanded(parser->context, expanded);
    return expanded;
}

static const char *copy_trimmed(struct arena *arena, const char *start, const char *end)
{
    while (start < end && strchr(KEY_WHITESPACE, *start))
        start++;
    while (start < end && strchr(KEY_WHITESPACE, end[-1]))
        end--;
    return arena_copy(arena, start, (size_t)(end - start));
}

static bool parse_json_value(struct arena *arena, const char *key, const char *text,
                             warren_value *value, struct error *error)
{
    json_error_t json_error;
    json_auto_t *json = json_loads(text, JSON_READ_FLAGS, &json_error);
    if (!json)
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "what follows %s:= is not JSON (%s); for text, write %s=", key,
                         json_error.text, key);
    return value_from_plain_json(json, 0, arena, value, error);
}

bool setting_parse_entry(const struct setting_parser *parser, const char *text, warren_value *value,
                         struct error *error)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "must be KEY=text, or KEY:=JSON for a number or another type");
    bool is_json = equals > text && equals[-1] == ':';
    const char *key = copy_trimmed(parser->arena, text, is_json ? equals - 1 : equals);
    warren_field *entry = arena_alloc(parser->arena, 1, sizeof *entry);
    if (!key || !entry)
        return error_set_no_memory(error);

    const char *value_text = equals + 1;
    if (parser->skips_leading_whitespace)
        value_text += strspn(value_text, " \t\n");
    const char *expanded_key = setting_expand_text(parser, key, error);
    if (!expanded_key)
        return false;
    const char *expanded_value = setting_expand_text(parser, value_text, error);
    if (!expanded_value)
        return false;

    *entry = make_field(expanded_key, value_from_text(bytes_from_string(expanded_value)));
    if (is_json && !parse_json_value(parser->arena, key, expanded_value, &entry->value, error))
        return false;
    *value = value_from_fields(entry, 1);
    return true;
}
