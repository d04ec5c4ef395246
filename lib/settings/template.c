#include "template.h"

enum segment_type { SEGMENT_LITERAL, SEGMENT_VARIABLE, SEGMENT_UNCLOSED };

/* Removes the next segment from `rest`, which is not empty. */
static enum segment_type take_segment(warren_bytes *rest, warren_bytes *segment)
{
    if (bytes_skip_prefix(rest, "$${")) {
        *segment = bytes_from_string("${");
        return SEGMENT_LITERAL;
    }
    bool variable = bytes_skip_prefix(rest, "${");
    const char *end = variable ? memchr(rest->data, '}', rest->size)
                               : memchr(rest->data + 1, '$', rest->size - 1);
    if (variable && !end)
        return SEGMENT_UNCLOSED;
    *segment = (warren_bytes){rest->data, end ? (uint64_t)(end - rest->data) : rest->size};
    *rest = (warren_bytes){rest->data + segment->size + variable,
                           rest->size - segment->size - variable};
    return variable ? SEGMENT_VARIABLE : SEGMENT_LITERAL;
}

static bool set_unclosed_error(struct error *error)
{
    return error_set(error, ERROR_PERMANENT, nullptr,
                     "a ${ is never closed; write $${ for a literal one");
}

/* Removes ":-" and what follows from `name`, and returns the latter. Its data is null if it is
 * absent. */
static warren_bytes take_default(warren_bytes *name)
{
    const char *separator = memmem(name->data, name->size, ":-", 2), *end = name->data + name->size;
    if (!separator)
        return (warren_bytes){};
    name->size = (uint64_t)(separator - name->data);
    return (warren_bytes){.data = separator + 2, .size = (uint64_t)(end - separator - 2)};
}

bool template_check(warren_bytes text, const struct descriptor *descriptor, struct error *error)
{
    while (text.size) {
        warren_bytes name;
        enum segment_type segment = take_segment(&text, &name);
        if (segment == SEGMENT_UNCLOSED)
            return set_unclosed_error(error);
        if (segment != SEGMENT_VARIABLE)
            continue;
        warren_bytes default_text = take_default(&name);
        if (!template_is_fixed(default_text))
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "the default of ${%.*s} cannot hold a variable",
                             BYTES_ARGUMENTS(name));
        if (!variable_check_name(name, descriptor, error))
            return false;
    }
    return true;
}

/* A void value, such as JSON's null, is a value of its own only if the variable stands alone. */
static bool evaluate_variable(warren_bytes name, struct variable_scope *scope, bool is_alone,
                              warren_value *value, struct error *error)
{
    warren_bytes default_text = take_default(&name);
    bool is_found;
    if (!variable_find(scope, name, value, &is_found, error))
        return false;
    if (value->type == WARREN_VOID && default_text.size)
        *value = value_from_text(default_text);
    if (value->type == WARREN_VOID && !default_text.data && !(is_found && is_alone)) {
        scope->is_invalid |= variable_reads_body(name);
        return error_set(error, ERROR_PERMANENT, nullptr, "this message has no ${%.*s}",
                         BYTES_ARGUMENTS(name));
    }
    if (value_has_fields(value) && !is_alone)
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "${%.*s} is a table or an array, and cannot be part of a text",
                         BYTES_ARGUMENTS(name));
    return true;
}

bool template_append(warren_bytes text, struct variable_scope *scope, template_escape_fn *escape,
                     struct buffer *out, struct error *error)
{
    while (text.size) {
        char buffer[SCALAR_TEXT_SIZE];
        warren_bytes segment;
        warren_value value;
        enum segment_type kind = take_segment(&text, &segment);
        if (kind == SEGMENT_UNCLOSED)
            return set_unclosed_error(error);
        if (kind == SEGMENT_VARIABLE) {
            if (!evaluate_variable(segment, scope, false, &value, error))
                return false;
            segment =
                value.type == WARREN_VOID ? bytes_from_string("") : value_to_text(&value, buffer);
        }
        if (kind != SEGMENT_VARIABLE || !escape)
            buffer_append(out, segment.data, segment.size);
        else if (!escape(out, segment, error))
            return false;
    }
    return out->failed ? error_set_no_memory(error) : true;
}

bool template_expand(warren_bytes text, struct variable_scope *scope, warren_value *value,
                     struct error *error)
{
    warren_bytes rest = text, name;
    if (rest.size && take_segment(&rest, &name) == SEGMENT_VARIABLE && !rest.size)
        return evaluate_variable(name, scope, true, value, error);
    [[gnu::cleanup(buffer_release)]] struct buffer joined = {};
    if (!template_append(text, scope, nullptr, &joined, error))
        return false;
    size_t size = buffer_get_size(&joined);
    *value = value_from_text((warren_bytes){
        .data = arena_copy(scope->arena, buffer_get_data(&joined), size), .size = size});
    return value->as.bytes.data ? true : error_set_no_memory(error);
}
