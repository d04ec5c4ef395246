#include "value.h"

#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "macros.h"

const warren_value *fields_find(warren_fields fields, warren_bytes name)
{
    for (uint64_t i = 0; i < fields.count; i++)
        if (bytes_equal(fields.items[i].name, name))
            return &fields.items[i].value;
    return nullptr;
}

warren_bytes fields_get_bytes(warren_fields fields, const char *name)
{
    const warren_value *value = fields_find(fields, bytes_from_string(name));
    if (!value || !value_has_bytes(value))
        return (warren_bytes){};
    return value->as.bytes.data ? value->as.bytes : bytes_from_string("");
}

bool value_to_integer(const warren_value *value, int64_t *integer)
{
    bool is_signed = value->type >= WARREN_INT8 && value->type <= WARREN_INT64;
    bool is_unsigned = value->type >= WARREN_UINT8 && value->type <= WARREN_TIMESTAMP;
    if (!is_signed && !(is_unsigned && value->as.natural <= INT64_MAX))
        return false;
    *integer = value->as.integer;
    return true;
}

bool fields_get_integer(warren_fields fields, const char *name, int64_t *integer)
{
    const warren_value *value = fields_find(fields, bytes_from_string(name));
    return value && value_to_integer(value, integer);
}

static bool value_equal_at_depth(const warren_value *first, const warren_value *second, int depth)
{
    if (!value_has_fields(first) && !value_has_fields(second)) {
        char first_buffer[SCALAR_TEXT_SIZE], second_buffer[SCALAR_TEXT_SIZE];
        return value_has_bytes(first) == value_has_bytes(second) &&
               bytes_equal(value_to_text(first, first_buffer),
                           value_to_text(second, second_buffer));
    }
    if (first->type != second->type || first->as.fields.count != second->as.fields.count ||
        depth > WARREN_MAX_DEPTH)
        return false;
    for (uint64_t i = 0; i < first->as.fields.count; i++) {
        const warren_field *left = &first->as.fields.items[i], *right = &second->as.fields.items[i];
        if (!bytes_equal(left->name, right->name) ||
            !value_equal_at_depth(&left->value, &right->value, depth + 1))
            return false;
    }
    return true;
}

bool value_equal(const warren_value *first, const warren_value *second)
{
    return value_equal_at_depth(first, second, 0);
}

bool value_is_in_range(const warren_value *value)
{
    switch (value->type) {
    case WARREN_INT8:
        return value->as.integer >= INT8_MIN && value->as.integer <= INT8_MAX;
    case WARREN_INT16:
        return value->as.integer >= INT16_MIN && value->as.integer <= INT16_MAX;
    case WARREN_INT32:
        return value->as.integer >= INT32_MIN && value->as.integer <= INT32_MAX;
    case WARREN_UINT8:
        return value->as.natural <= UINT8_MAX;
    case WARREN_UINT16:
        return value->as.natural <= UINT16_MAX;
    case WARREN_UINT32:
    case WARREN_DECIMAL:
        return value->as.natural <= UINT32_MAX && value->scale <= UINT8_MAX;
    default:
        return true;
    }
}

static void format_decimal(const warren_value *value, char buffer[SCALAR_TEXT_SIZE])
{
    int scale = (int)MIN(value->scale, UINT8_MAX);
    int length = snprintf(buffer, SCALAR_TEXT_SIZE - 1, "%0*" PRIu64, scale + 1, value->as.natural);
    if (scale) {
        memmove(buffer + length - scale + 1, buffer + length - scale, (size_t)scale + 1);
        buffer[length - scale] = '.';
    }
}

/* The fewest digits that read back as the same number, whatever locale the host has chosen. */
static void format_real(const warren_value *value, char buffer[SCALAR_TEXT_SIZE])
{
    bool is_float32 = value->type == WARREN_FLOAT32;
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t previous = uselocale(c_locale);
    for (int digits = is_float32 ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(buffer, SCALAR_TEXT_SIZE, "%.*g", digits, value->as.real);
        if ((is_float32 ? (double)strtof(buffer, nullptr) : strtod(buffer, nullptr)) ==
            value->as.real)
            break;
    }
    uselocale(previous);
    if (c_locale)
        freelocale(c_locale);
}

warren_bytes value_to_text(const warren_value *value, char buffer[SCALAR_TEXT_SIZE])
{
    buffer[0] = '\0';
    if (value_has_bytes(value))
        return value->as.bytes;
    if (value->type == WARREN_BOOLEAN)
        return bytes_from_string(value->as.integer ? "true" : "false");
    if (value->type >= WARREN_INT8 && value->type <= WARREN_INT64)
        snprintf(buffer, SCALAR_TEXT_SIZE, "%" PRId64, value->as.integer);
    else if (value->type >= WARREN_UINT8 && value->type <= WARREN_TIMESTAMP)
        snprintf(buffer, SCALAR_TEXT_SIZE, "%" PRIu64, value->as.natural);
    else if (value->type == WARREN_DECIMAL)
        format_decimal(value, buffer);
    else if (value->type == WARREN_FLOAT32 || value->type == WARREN_FLOAT64)
        format_real(value, buffer);
    return bytes_from_string(buffer);
}

static warren_bytes copy_bytes(struct arena *arena, warren_bytes bytes)
{
    return (warren_bytes){arena_copy(arena, bytes.data, bytes.size), bytes.size};
}

static bool copy_fields_at_depth(struct arena *arena, warren_fields fields, warren_fields *copy,
                                 int depth)
{
    *copy = (warren_fields){};
    if (depth > WARREN_MAX_DEPTH)
        return false;
    if (fields.count == 0)
        return true;
    warren_field *items = arena_alloc(arena, fields.count, sizeof *items);
    if (!items)
        return false;
    for (uint64_t i = 0; i < fields.count; i++) {
        const warren_value *value = &fields.items[i].value;
        items[i] = (warren_field){copy_bytes(arena, fields.items[i].name), *value};
        if (value_has_bytes(value))
            items[i].value.as.bytes = copy_bytes(arena, value->as.bytes);
        else if (value_has_fields(value) &&
                 !copy_fields_at_depth(arena, value->as.fields, &items[i].value.as.fields,
                                       depth + 1))
            return false;
    }
    *copy = (warren_fields){items, fields.count};
    return !arena->failed;
}

bool fields_copy(struct arena *arena, warren_fields fields, warren_fields *copy)
{
    return copy_fields_at_depth(arena, fields, copy, 0);
}

bool message_copy(struct arena *arena, const warren_message *message, warren_message *copy)
{
    bool copied = fields_copy(arena, message->properties, &copy->properties) &&
                  fields_copy(arena, message->headers, &copy->headers);
    copy->body = copy_bytes(arena, message->body);
    return copied && !arena->failed;
}

uint64_t bytes_hash(uint64_t hash, warren_bytes bytes)
{
    const uint64_t prime = UINT64_C(0x100000001b3);
    for (uint64_t i = 0; i < bytes.size; i++)
        hash = (hash ^ (unsigned char)bytes.data[i]) * prime;
    return (hash ^ bytes.size) * prime;
}
