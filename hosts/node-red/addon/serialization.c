#include "serialization.h"

#include <endian.h>

#include "value.h"

/* ---- Writing ---- */

void write_number(struct buffer *buffer, uint32_t number)
{
    buffer_append(buffer, &(uint32_t){htole32(number)}, sizeof number);
}

static void write_bytes(struct buffer *buffer, warren_bytes bytes)
{
    write_number(buffer, (uint32_t)bytes.size);
    buffer_append(buffer, bytes.data, bytes.size);
}

void write_text(struct buffer *buffer, const char *text)
{
    write_bytes(buffer, (warren_bytes){.data = text, .size = text ? strlen(text) : 0});
}

static void write_fields(struct buffer *buffer, warren_fields fields)
{
    write_number(buffer, (uint32_t)fields.count);
    for (uint64_t i = 0; i < fields.count; i++) {
        write_bytes(buffer, fields.items[i].name);
        write_value(buffer, &fields.items[i].value);
    }
}

void write_value(struct buffer *buffer, const warren_value *value)
{
    write_number(buffer, value->type);
    if (value_has_fields(value)) {
        write_fields(buffer, value->as.fields);
    } else if (value_has_bytes(value)) {
        write_bytes(buffer, value->as.bytes);
    } else {
        write_number(buffer, value->scale);
        buffer_append(buffer, &(uint64_t){htole64(value->as.natural)}, sizeof(uint64_t));
    }
}

void write_message(struct buffer *buffer, const warren_message *message)
{
    write_bytes(buffer, message->body);
    write_fields(buffer, message->properties);
    write_fields(buffer, message->headers);
}

/* ---- Reading ---- */

static const char *consume_bytes(struct reader *reader, size_t size)
{
    reader->failed |= size > (size_t)(reader->end - reader->cursor);
    if (reader->failed)
        return nullptr;
    reader->cursor += size;
    return reader->cursor - size;
}

uint32_t read_number(struct reader *reader)
{
    uint32_t number = 0;
    const char *data = consume_bytes(reader, sizeof number);
    if (data)
        memcpy(&number, data, sizeof number);
    return le32toh(number);
}

warren_bytes read_bytes(struct reader *reader)
{
    uint32_t size = read_number(reader);
    const char *data = consume_bytes(reader, size);
    return (warren_bytes){.data = data, .size = data ? size : 0};
}

const char *read_text(struct reader *reader)
{
    warren_bytes text = read_bytes(reader);
    reader->failed |= !text.size || text.data[text.size - 1];
    return reader->failed ? "" : text.data;
}

static warren_fields read_nested_fields(struct reader *reader, unsigned depth)
{
    uint32_t count = read_number(reader);
    if (!count)
        return (warren_fields){};
    /* A message's own fields are at depth 0, and do not count as nesting. */
    bool is_in_range =
        depth <= WARREN_MAX_DEPTH + 1 && count <= (size_t)(reader->end - reader->cursor);
    warren_field *items = is_in_range ? arena_alloc(&reader->arena, count, sizeof *items) : nullptr;
    if (!items) {
        reader->failed = true;
        return (warren_fields){};
    }

    for (warren_field *field = items; field < items + count; field++) {
        warren_value *value = &field->value;
        field->name = read_bytes(reader);
        value->type = read_number(reader);
        if (value_has_fields(value)) {
            value->as.fields = read_nested_fields(reader, depth + 1);
        } else if (value_has_bytes(value)) {
            value->as.bytes = read_bytes(reader);
        } else {
            value->scale = read_number(reader);
            value->as.natural = read_number(reader);
            value->as.natural |= (uint64_t)read_number(reader) << 32;
        }
    }
    return (warren_fields){.items = items, .count = count};
}

warren_fields read_fields(struct reader *reader)
{
    return read_nested_fields(reader, 0);
}

warren_message read_message(struct reader *reader)
{
    warren_message message = {.body = read_bytes(reader)};
    message.properties = read_fields(reader);
    message.headers = read_fields(reader);
    return message;
}

void reader_release(struct reader *reader)
{
    arena_release(&reader->arena);
}
