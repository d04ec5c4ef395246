/* Constructs, finds and copies the ABI's values. */
#pragma once

#include <string.h>

#include <warren/plugin.h>

#include "arena.h"

/* The two arguments that "%.*s" takes. */
#define BYTES_ARGUMENTS(bytes) (int)(bytes).size, (bytes).size ? (bytes).data : ""

static inline warren_bytes bytes_from_string(const char *text)
{
    return (warren_bytes){text, strlen(text)};
}

static inline bool bytes_equal(warren_bytes a, warren_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_equal_string(warren_bytes bytes, const char *text)
{
    return bytes_equal(bytes, bytes_from_string(text));
}

/* If `bytes` starts with `prefix`, removes that and returns true. */
static inline bool bytes_skip_prefix(warren_bytes *bytes, const char *prefix)
{
    size_t size = strlen(prefix);
    if (bytes->size < size || memcmp(bytes->data, prefix, size) != 0)
        return false;
    *bytes = (warren_bytes){.data = bytes->data + size, .size = bytes->size - size};
    return true;
}

static inline warren_value value_from_text(warren_bytes text)
{
    return (warren_value){.type = WARREN_TEXT, .as.bytes = text};
}

static inline warren_value value_from_integer(uint32_t type, int64_t integer)
{
    return (warren_value){.type = type, .as.integer = integer};
}

static inline warren_value value_from_fields(const warren_field *items, uint64_t count)
{
    return (warren_value){.type = WARREN_TABLE, .as.fields = {items, count}};
}

static inline warren_field make_field(const char *name, warren_value value)
{
    return (warren_field){bytes_from_string(name), value};
}

static inline bool value_has_bytes(const warren_value *value)
{
    return value->type == WARREN_TEXT || value->type == WARREN_BYTES;
}

static inline bool value_has_fields(const warren_value *value)
{
    return value->type == WARREN_ARRAY || value->type == WARREN_TABLE;
}

enum { SCALAR_TEXT_SIZE = 288 };

/* The first field of that name, or null. */
const warren_value *fields_find(warren_fields fields, warren_bytes name);
/* Empty, with null data, unless the field is there and holds bytes. */
warren_bytes fields_get_bytes(warren_fields fields, const char *name);
/* False unless the field is there and holds a whole number that fits. */
bool fields_get_integer(warren_fields fields, const char *name, int64_t *integer);
bool value_to_integer(const warren_value *value, int64_t *integer);
/* Compares contents: integers of any width, and text with bytes. */
bool value_equal(const warren_value *first, const warren_value *second);
/* Whether a whole number or a decimal is within its type's range. True for other types. */
bool value_is_in_range(const warren_value *value);
/* Formats any value but an array or a table. The result may point into `buffer`. */
warren_bytes value_to_text(const warren_value *value, char buffer[SCALAR_TEXT_SIZE]);

/* Deep copies. False if memory runs out or nesting passes WARREN_MAX_DEPTH. */
bool fields_copy(struct arena *arena, warren_fields fields, warren_fields *copy);
bool message_copy(struct arena *arena, const warren_message *message, warren_message *copy);

/* Folds bytes into a 64-bit FNV-1a hash. */
constexpr uint64_t HASH_SEED = 0xcbf29ce484222325;
uint64_t bytes_hash(uint64_t hash, warren_bytes bytes);
