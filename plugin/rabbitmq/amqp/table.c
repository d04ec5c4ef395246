#include "table.h"

#include <float.h>
#include <math.h>

enum { VARIABLE_WIDTH = -1 };

/* AMQP's letter for each type, and how many bytes follow it. */
static const struct {
    uint8_t kind;
    int width;
} types[] = {
    [WARREN_VOID] = {'V', 0},
    [WARREN_BOOLEAN] = {'t', 1},
    [WARREN_INT8] = {'b', 1},
    [WARREN_INT16] = {'s', 2},
    [WARREN_INT32] = {'I', 4},
    [WARREN_INT64] = {'l', 8},
    [WARREN_UINT8] = {'B', 1},
    [WARREN_UINT16] = {'u', 2},
    [WARREN_UINT32] = {'i', 4},
    [WARREN_UINT64] = {'L', 8},
    [WARREN_TIMESTAMP] = {'T', 8},
    [WARREN_DECIMAL] = {'D', 5},
    [WARREN_FLOAT32] = {'f', 4},
    [WARREN_FLOAT64] = {'d', 8},
    [WARREN_TEXT] = {'S', VARIABLE_WIDTH},
    [WARREN_BYTES] = {'x', VARIABLE_WIDTH},
    [WARREN_ARRAY] = {'A', VARIABLE_WIDTH},
    [WARREN_TABLE] = {'F', VARIABLE_WIDTH},
};

/* Returns LENGTH(types) if `kind` is not a known type letter. */
static uint32_t get_type_for_kind(uint8_t kind)
{
    uint32_t type = LENGTH(types);
    while (type--)
        if (types[type].kind == kind)
            return type;
    return LENGTH(types);
}

/* ---- Checking encoded bytes ---- */

static bool consume_bytes(warren_bytes *rest, uint64_t size, warren_bytes *consumed)
{
    if (size > rest->size)
        return false;
    *consumed = (warren_bytes){.data = rest->data, .size = size};
    *rest = (warren_bytes){.data = rest->data + size, .size = rest->size - size};
    return true;
}

static bool consume_sized_bytes(warren_bytes *rest, int width, warren_bytes *consumed)
{
    return consume_bytes(rest, (uint64_t)width, consumed) &&
           consume_bytes(rest, read_big_endian(consumed->data, width), consumed);
}

static bool items_are_safe(warren_bytes rest, bool has_names, int depth)
{
    if (depth > WARREN_MAX_DEPTH)
        return false;
    while (rest.size) {
        warren_bytes item;
        if ((has_names && !consume_sized_bytes(&rest, 1, &item)) || !consume_bytes(&rest, 1, &item))
            return false;
        uint32_t type = get_type_for_kind((uint8_t)item.data[0]);
        if (type == LENGTH(types) ||
            !(types[type].width == VARIABLE_WIDTH
                  ? consume_sized_bytes(&rest, 4, &item)
                  : consume_bytes(&rest, (uint64_t)types[type].width, &item)))
            return false;
        if (type >= WARREN_ARRAY && !items_are_safe(item, type == WARREN_TABLE, depth + 1))
            return false;
    }
    return true;
}

bool table_is_safe(warren_bytes encoded)
{
    warren_bytes items;
    return consume_sized_bytes(&encoded, 4, &items) && items_are_safe(items, true, 0);
}

/* ---- From rabbitmq-c ---- */

static warren_value convert_from_amqp_value(const amqp_field_value_t *source, struct arena *arena);

static warren_fields convert_from_amqp_array(const amqp_array_t *array, struct arena *arena)
{
    warren_field *items = arena_alloc(arena, (size_t)array->num_entries, sizeof *items);
    for (int i = 0; items && i < array->num_entries; i++)
        items[i].value = convert_from_amqp_value(&array->entries[i], arena);
    return (warren_fields){.items = items, .count = items ? (uint64_t)array->num_entries : 0};
}

static warren_value convert_from_amqp_value(const amqp_field_value_t *source, struct arena *arena)
{
    warren_value target = {.type = get_type_for_kind(source->kind)};
    /* clang-format off */
    switch (target.type) {
    case WARREN_BOOLEAN:   target.as.integer = source->value.boolean != 0; break;
    case WARREN_INT8:      target.as.integer = (int64_t)source->value.i8; break;
    case WARREN_INT16:     target.as.integer = source->value.i16; break;
    case WARREN_INT32:     target.as.integer = source->value.i32; break;
    case WARREN_INT64:     target.as.integer = source->value.i64; break;
    case WARREN_UINT8:     target.as.natural = source->value.u8; break;
    case WARREN_UINT16:    target.as.natural = source->value.u16; break;
    case WARREN_UINT32:    target.as.natural = source->value.u32; break;
    case WARREN_UINT64:
    case WARREN_TIMESTAMP: target.as.natural = source->value.u64; break;
    case WARREN_DECIMAL:   target.as.natural = source->value.decimal.value;
                           target.scale = source->value.decimal.decimals; break;
    case WARREN_FLOAT32:   target.as.real = source->value.f32; break;
    case WARREN_FLOAT64:   target.as.real = source->value.f64; break;
    case WARREN_TEXT:
    case WARREN_BYTES:     target.as.bytes = from_amqp(source->value.bytes); break;
    case WARREN_ARRAY:     target.as.fields = convert_from_amqp_array(&source->value.array, arena);
                           break;
    case WARREN_TABLE:     table_to_fields(&source->value.table, arena, &target.as.fields); break;
    default:               break;
    }
    /* clang-format on */
    return target;
}

bool table_to_fields(const amqp_table_t *table, struct arena *arena, warren_fields *fields)
{
    size_t count = (size_t)table->num_entries;
    warren_field *items = count ? arena_alloc(arena, count, sizeof *items) : nullptr;
    for (size_t i = 0; items && i < count; i++)
        items[i] =
            (warren_field){.name = from_amqp(table->entries[i].key),
                           .value = convert_from_amqp_value(&table->entries[i].value, arena)};
    *fields = (warren_fields){.items = items, .count = items ? count : 0};
    return !arena->failed;
}

/* ---- To rabbitmq-c ---- */

struct conversion {
    struct arena *arena;
    struct error *error;
    int depth;
};

static bool convert_to_amqp_items(struct conversion *conversion, const warren_value *source,
                                  amqp_field_value_t *target);

static const char *check_value(const warren_value *value)
{
    if (value->type >= LENGTH(types))
        return "has an unknown type";
    /* RabbitMQ reads an unsigned 64-bit number as a signed one. */
    if (!value_is_in_range(value) || (value->type == WARREN_UINT64 && value->as.integer < 0))
        return "is out of range for its type";
    if ((value->type == WARREN_FLOAT64 && !isfinite(value->as.real)) ||
        (value->type == WARREN_FLOAT32 && !(fabs(value->as.real) <= FLT_MAX)))
        return "is not a finite number";
    return nullptr;
}

static bool convert_to_amqp_value(struct conversion *conversion, const warren_field *field,
                                  amqp_field_value_t *target)
{
    const warren_value *source = &field->value;
    const char *reason = check_value(source);
    if (reason)
        return error_set(conversion->error, ERROR_PERMANENT, nullptr, "the value of \"%.*s\" %s",
                         BYTES_ARGUMENTS(field->name), reason);
    target->kind = types[source->type].kind;
    /* clang-format off */
    switch (source->type) {
    case WARREN_BOOLEAN:   target->value.boolean = source->as.integer != 0; break;
    case WARREN_INT8:
    case WARREN_UINT8:     target->value.u8 = (uint8_t)source->as.natural; break;
    case WARREN_INT16:
    case WARREN_UINT16:    target->value.u16 = (uint16_t)source->as.natural; break;
    case WARREN_INT32:
    case WARREN_UINT32:    target->value.u32 = (uint32_t)source->as.natural; break;
    case WARREN_DECIMAL:   target->value.decimal.value = (uint32_t)source->as.natural;
                           target->value.decimal.decimals = (uint8_t)source->scale; break;
    case WARREN_FLOAT32:   target->value.f32 = (float)source->as.real; break;
    case WARREN_FLOAT64:   target->value.f64 = source->as.real; break;
    case WARREN_TEXT:
    case WARREN_BYTES:     target->value.bytes = to_amqp(source->as.bytes); break;
    case WARREN_ARRAY:
    case WARREN_TABLE:     return convert_to_amqp_items(conversion, source, target);
    default:               target->value.u64 = source->as.natural; break;
    }
    /* clang-format on */
    return true;
}

static bool convert_to_amqp_items(struct conversion *conversion, const warren_value *source,
                                  amqp_field_value_t *target)
{
    warren_fields fields = source->as.fields;
    bool has_names = source->type == WARREN_TABLE;
    if (conversion->depth++ > WARREN_MAX_DEPTH)
        return error_set(conversion->error, ERROR_PERMANENT, nullptr,
                         "tables and arrays are nested more than %d deep", WARREN_MAX_DEPTH);
    size_t item_size = has_names ? sizeof(amqp_table_entry_t) : sizeof(amqp_field_value_t);
    void *items = fields.count < INT32_MAX ? arena_alloc(conversion->arena, fields.count, item_size)
                                           : nullptr;
    if (!items)
        return error_set_no_memory(conversion->error);
    if (has_names)
        target->value.table = (amqp_table_t){.num_entries = (int)fields.count, .entries = items};
    else
        target->value.array = (amqp_array_t){.num_entries = (int)fields.count, .entries = items};

    for (uint64_t i = 0; i < fields.count; i++) {
        const warren_field *field = &fields.items[i];
        if (has_names && field->name.size > SHORT_STRING_MAX)
            return error_set(conversion->error, ERROR_PERMANENT, nullptr,
                             "the name \"%.40s...\" is longer than %d bytes", field->name.data,
                             SHORT_STRING_MAX);
        if (has_names)
            target->value.table.entries[i].key = to_amqp(field->name);
        if (!convert_to_amqp_value(conversion, field,
                                   has_names ? &target->value.table.entries[i].value
                                             : &target->value.array.entries[i]))
            return false;
    }
    conversion->depth--;
    return true;
}

bool table_from_fields(warren_fields fields, struct arena *arena, amqp_table_t *table,
                       struct error *error)
{
    struct conversion conversion = {.arena = arena, .error = error};
    warren_value root = value_from_fields(fields.items, fields.count);
    amqp_field_value_t converted = {};
    if (fields.count && !convert_to_amqp_items(&conversion, &root, &converted))
        return false;
    *table = fields.count ? converted.value.table : amqp_empty_table;
    return true;
}
