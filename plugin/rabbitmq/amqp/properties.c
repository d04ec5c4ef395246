#include "properties.h"

#include <strings.h>

#include "parse.h"

constexpr int64_t MAX_EXPIRATION = 315360000000;

#define PROPERTY(name, member, flag, type)                                                         \
    {{name, sizeof(name) - 1},                                                                     \
     offsetof(amqp_basic_properties_t, member),                                                    \
     AMQP_BASIC_##flag##_FLAG,                                                                     \
     type}

static const struct property {
    warren_bytes name;
    size_t offset;
    amqp_flags_t flag;
    uint32_t type;
} property_table[] = {
    PROPERTY("content-type", content_type, CONTENT_TYPE, WARREN_TEXT),
    PROPERTY("content-encoding", content_encoding, CONTENT_ENCODING, WARREN_TEXT),
    PROPERTY("delivery-mode", delivery_mode, DELIVERY_MODE, WARREN_INT64),
    PROPERTY("priority", priority, PRIORITY, WARREN_INT64),
    PROPERTY("correlation-id", correlation_id, CORRELATION_ID, WARREN_TEXT),
    PROPERTY("reply-to", reply_to, REPLY_TO, WARREN_TEXT),
    PROPERTY("expiration", expiration, EXPIRATION, WARREN_TEXT),
    PROPERTY("message-id", message_id, MESSAGE_ID, WARREN_TEXT),
    PROPERTY("timestamp", timestamp, TIMESTAMP, WARREN_TIMESTAMP),
    PROPERTY("type", type, TYPE, WARREN_TEXT),
    PROPERTY("user-id", user_id, USER_ID, WARREN_TEXT),
    PROPERTY("app-id", app_id, APP_ID, WARREN_TEXT),
    PROPERTY("cluster-id", cluster_id, CLUSTER_ID, WARREN_TEXT),
};

static amqp_flags_t read_flags(warren_bytes encoded)
{
    return encoded.size < 2 ? 0 : (amqp_flags_t)read_big_endian(encoded.data, 2);
}

size_t properties_count(warren_bytes encoded)
{
    return (size_t)__builtin_popcount(read_flags(encoded));
}

static bool headers_are_safe(warren_bytes encoded)
{
    amqp_flags_t flags = read_flags(encoded);
    if (flags & 1) /* more flags follow, for properties that AMQP 0-9-1 does not have */
        return false;
    if (!(flags & AMQP_BASIC_HEADERS_FLAG))
        return true;
    uint64_t offset = 2;
    int strings_before = __builtin_popcount(
        flags & (AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_CONTENT_ENCODING_FLAG));
    for (; strings_before && offset < encoded.size; strings_before--)
        offset += 1 + read_big_endian(encoded.data + offset, 1);
    return offset < encoded.size && table_is_safe((warren_bytes){.data = encoded.data + offset,
                                                                 .size = encoded.size - offset});
}

static warren_value get_property(const amqp_basic_properties_t *properties,
                                 const struct property *property)
{
    const void *member = (const char *)properties + property->offset;
    if (property->type == WARREN_TEXT)
        return value_from_text(from_amqp(*(const amqp_bytes_t *)member));
    if (property->type == WARREN_TIMESTAMP)
        return (warren_value){.type = WARREN_TIMESTAMP, .as.natural = *(const uint64_t *)member};
    return value_from_integer(WARREN_INT64, *(const uint8_t *)member);
}

const char *properties_decode(warren_bytes encoded, amqp_pool_t *pool, struct arena *arena,
                              warren_field *fields, uint64_t *count, warren_fields *headers)
{
    static_assert(WARREN_MAX_DEPTH == 64, "the text below names the limit");
    void *decoded;
    *headers = (warren_fields){};
    if (!headers_are_safe(encoded))
        return "its headers are malformed, or nested more than 64 deep";
    if (amqp_decode_properties(AMQP_BASIC_CLASS, pool, to_amqp(encoded), &decoded) < 0)
        return "its properties cannot be decoded";

    const amqp_basic_properties_t *properties = decoded;
    for (size_t i = 0; i < LENGTH(property_table); i++)
        if (properties->_flags & property_table[i].flag)
            fields[(*count)++] =
                (warren_field){.name = property_table[i].name,
                               .value = get_property(properties, &property_table[i])};
    if (properties->_flags & AMQP_BASIC_HEADERS_FLAG &&
        !table_to_fields(&properties->headers, arena, headers))
        return "out of memory while decoding its headers";
    return nullptr;
}

static bool parse_integer_in_range(const char *text, int64_t minimum, int64_t maximum,
                                   int64_t *number)
{
    return *text >= '0' && *text <= '9' && parse_integer(text, number) && *number >= minimum &&
           *number <= maximum;
}

/* Returns null on success, or a description of the expected format. */
static const char *parse_property(amqp_basic_properties_t *properties,
                                  const struct property *property, const char *text, size_t size)
{
    void *member = (char *)properties + property->offset;
    int64_t number;
    switch (property->flag) {
    case AMQP_BASIC_DELIVERY_MODE_FLAG:
        if (!parse_integer_in_range(text, 1, 2, &number))
            return "1 (transient) or 2 (persistent)";
        properties->delivery_mode = (uint8_t)number;
        return nullptr;
    case AMQP_BASIC_PRIORITY_FLAG:
        if (!parse_integer_in_range(text, 0, UINT8_MAX, &number))
            return "a whole number from 0 to 255";
        properties->priority = (uint8_t)number;
        return nullptr;
    case AMQP_BASIC_TIMESTAMP_FLAG:
        if (strcasecmp(text, "now") == 0)
            number = time(nullptr);
        else if (!parse_integer_in_range(text, 0, INT64_MAX, &number) && !parse_time(text, &number))
            return "now, seconds since 1970, or a time with its zone such as 2030-01-31T12:00:00Z";
        properties->timestamp = (uint64_t)number;
        return nullptr;
    case AMQP_BASIC_EXPIRATION_FLAG:
        if (strlen(text) != size || !parse_integer_in_range(text, 0, MAX_EXPIRATION, &number))
            return "a whole number of milliseconds, up to ten years";
        break;
    default:
        break;
    }
    *(amqp_bytes_t *)member = to_amqp((warren_bytes){.data = text, .size = size});
    return nullptr;
}

bool properties_set(amqp_basic_properties_t *properties, const warren_field *field,
                    struct arena *arena, struct error *error)
{
    const struct property *property = property_table;
    while (property < property_table + LENGTH(property_table) &&
           !bytes_equal(property->name, field->name))
        property++;
    if (property == property_table + LENGTH(property_table))
        return error_set(error, ERROR_PERMANENT, nullptr, "\"%.*s\" is not a message property",
                         BYTES_ARGUMENTS(field->name));
    if (field->value.type == WARREN_VOID)
        return true;
    properties->_flags |= property->flag;
    if (property->type == WARREN_TIMESTAMP && field->value.type == WARREN_TIMESTAMP) {
        properties->timestamp = field->value.as.natural;
        return true;
    }

    char buffer[SCALAR_TEXT_SIZE];
    warren_bytes text = value_to_text(&field->value, buffer);
    if (value_has_fields(&field->value) || text.size > SHORT_STRING_MAX)
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "%s must be one value of at most %d bytes", property->name.data,
                         SHORT_STRING_MAX);
    const char *copy = arena_copy(arena, text.data, text.size);
    if (!copy)
        return error_set_no_memory(error);
    const char *expected = parse_property(properties, property, copy, text.size);
    if (expected)
        return error_set(error, ERROR_PERMANENT, nullptr, "the %s \"%s\" is not %s",
                         property->name.data, copy, expected);
    return true;
}

bool properties_set_headers(amqp_basic_properties_t *properties, warren_fields headers,
                            struct arena *arena, struct error *error)
{
    if (headers.count)
        properties->_flags |= AMQP_BASIC_HEADERS_FLAG;
    return table_from_fields(headers, arena, &properties->headers, error);
}
