#include "parked_format.h"

#include <inttypes.h>
#include <sys/random.h>

#include "properties.h"

#define PARKED_HEADER "x-warren-parked"
#define RESTORED_HEADER "x-warren-restored"

enum {
    FORMAT_VERSION = 1,
    MAX_METADATA_ENTRIES = 9,
    BROKER_HEADROOM = 3072, /* in the header frame, for what a queue and its dead-lettering add */
};

/* In order of preference: from the most readable layout to the one that always fits. */
enum layout { WITH_COPY, WITHOUT_COPY, PROPERTIES_IN_BODY, LAYOUT_COUNT };

/* ---- Encoding ---- */

static warren_field make_text_field(const char *name, warren_bytes text)
{
    return make_field(name, value_from_text(text));
}

static warren_field make_number_field(const char *name, uint64_t number)
{
    return make_field(name, value_from_integer(WARREN_INT64, (int64_t)number));
}

static bool is_parked_form(const struct delivery *delivery)
{
    return delivery->copy_purpose == COPY_TO_PARK || delivery->copy_purpose == COPY_TO_REPARK;
}

static uint64_t fill_metadata(const struct delivery *delivery, enum layout layout,
                              warren_field *metadata)
{
    const struct failure_info *failure = delivery->failure;
    uint64_t count = 0;
    metadata[count++] = make_number_field("version", FORMAT_VERSION);
    metadata[count++] = make_text_field("exchange", delivery->exchange);
    metadata[count++] = make_text_field("routing-key", delivery->routing_key);
    metadata[count++] =
        layout == PROPERTIES_IN_BODY
            ? make_number_field("properties-in-body", delivery->encoded.size)
            : make_field("properties",
                         (warren_value){.type = WARREN_BYTES, .as.bytes = delivery->encoded});
    if (delivery->copy_purpose == COPY_TO_REFRESH) {
        metadata[count++] = make_number_field("deliveries", delivery->carried_deliveries);
        metadata[count++] = make_number_field("attempts", delivery->task.job.failure_count);
    } else if (is_parked_form(delivery)) {
        metadata[count++] = make_text_field("id", bytes_from_string(failure->id));
        metadata[count++] = make_text_field("reason", bytes_from_string(failure->reason));
        metadata[count++] = make_number_field("attempts", failure->attempts);
        metadata[count++] =
            make_field("failed-at",
                       (warren_value){.type = WARREN_TIMESTAMP, .as.natural = failure->failed_at});
        metadata[count++] = make_number_field("failed-at-microseconds", failure->microseconds);
    }
    return count;
}

static bool is_copied(warren_bytes name, const char *const *omitted_names)
{
    while (*omitted_names && !bytes_equal_string(name, *omitted_names))
        omitted_names++;
    return !*omitted_names;
}

/* The broker drops a message whose x-death names the queue that it would be dead-lettered to. */
static bool fill_properties(const warren_message *message, warren_field metadata,
                            bool keeps_expiration, struct arena *arena,
                            amqp_basic_properties_t *properties, struct error *error)
{
    static const char *const omitted[] = {"expiration", "user-id", "delivery-mode", nullptr};
    static const char *const omitted_headers[] = {
        "CC",      "BCC",         "x-delivery-count", "x-acquired-count",
        "x-death", PARKED_HEADER, RESTORED_HEADER,    nullptr};
    const char *const *omitted_properties = omitted + keeps_expiration;
    for (uint64_t i = 0; i < message->properties.count; i++) {
        const warren_field *property = &message->properties.items[i];
        if (!property_is_of_delivery(property->name) &&
            is_copied(property->name, omitted_properties) &&
            !properties_set(properties, property, arena, error))
            return false;
    }
    warren_field *headers = arena_alloc(arena, message->headers.count + 1, sizeof *headers);
    if (!headers)
        return error_set_no_memory(error);
    uint64_t count = 0;
    for (uint64_t i = 0; i < message->headers.count; i++)
        if (is_copied(message->headers.items[i].name, omitted_headers))
            headers[count++] = message->headers.items[i];
    headers[count++] = metadata;
    return properties_set_headers(properties, (warren_fields){headers, count}, arena, error);
}

struct outgoing_message *parked_format_encode(const struct delivery *delivery, const char *queue,
                                              const struct connection *connection,
                                              struct buffer *scratch, struct error *error)
{
    static const warren_message empty_message;
    const warren_message *message = &delivery->task.message;
    struct outgoing_message *publish = nullptr;
    for (enum layout layout = WITH_COPY; !publish && layout < LAYOUT_COUNT; layout++) {
        [[gnu::cleanup(arena_release)]] struct arena arena = {};
        struct publish_params params = {
            .exchange = bytes_from_string(""),
            .key = bytes_from_string(queue),
            .mandatory = true,
            .properties = {._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
                           .delivery_mode = AMQP_DELIVERY_PERSISTENT,
                           .user_id = amqp_cstring_bytes(connection->login)},
            .prefix = layout == PROPERTIES_IN_BODY ? delivery->encoded : (warren_bytes){},
            .body = delivery->copy_purpose == COPY_TO_RESTORE && delivery->replacement_body.data
                        ? delivery->replacement_body
                        : message->body,
            .frame_max = connection->frame_max - BROKER_HEADROOM,
        };
        /* The broker validates this user-id, which authenticates the one inside the metadata. */
        if (*connection->login && fields_get_bytes(message->properties, "user-id").data)
            params.properties._flags |= AMQP_BASIC_USER_ID_FLAG;

        warren_field items[MAX_METADATA_ENTRIES];
        warren_field metadata =
            make_field(is_parked_form(delivery) ? PARKED_HEADER : RESTORED_HEADER,
                       value_from_fields(items, fill_metadata(delivery, layout, items)));
        if (fill_properties(layout == WITH_COPY ? message : &empty_message, metadata,
                            delivery->copy_purpose == COPY_TO_REFRESH, &arena, &params.properties,
                            error))
            publish = outgoing_message_new(&params, scratch, error);
    }
    return publish;
}

/* ---- Decoding ---- */

/* Any publisher can forge the metadata header, so an unverified user-id is moved to a header. */
static void move_user_id_to_header(struct task *task)
{
    warren_message *message = &task->message;
    const warren_value *user = fields_find(message->properties, bytes_from_string("user-id"));
    if (!user)
        return;
    warren_field *headers = arena_alloc(&task->arena, message->headers.count + 1, sizeof *headers);
    if (headers) {
        for (uint64_t i = 0; i < message->headers.count; i++)
            headers[i] = message->headers.items[i];
        headers[message->headers.count] = make_field(USER_ID_HEADER, *user);
        message->headers = (warren_fields){headers, message->headers.count + 1};
    }
    *CONTAINER_OF(user, warren_field, value) =
        message->properties.items[--message->properties.count];
}

static bool decode_original(struct delivery *delivery, warren_fields metadata,
                            struct connection *connection)
{
    warren_message *message = &delivery->task.message;
    warren_bytes exchange = fields_get_bytes(metadata, "exchange"),
                 key = fields_get_bytes(metadata, "routing-key");
    warren_bytes encoded = fields_get_bytes(metadata, "properties");
    int64_t version, in_body = 0;
    if (!fields_get_integer(metadata, "version", &version) || version != FORMAT_VERSION ||
        !exchange.data || !key.data)
        return false;
    if (!encoded.data) {
        if (!fields_get_integer(metadata, "properties-in-body", &in_body) ||
            (uint64_t)in_body > message->body.size)
            return false;
        encoded = (warren_bytes){message->body.data, (uint64_t)in_body};
    }

    bool is_authenticated =
        *connection->login &&
        bytes_equal_string(fields_get_bytes(message->properties, "user-id"), connection->login);
    message->body.data += in_body;
    message->body.size -= (uint64_t)in_body;
    delivery->exchange = exchange;
    delivery->routing_key = key;
    delivery->encoded = encoded;
    delivery_decode_again(delivery, &connection->pool);
    if (!is_authenticated)
        move_user_id_to_header(&delivery->task);
    return true;
}

static const warren_fields *find_metadata(const struct delivery *delivery, const char *header)
{
    const warren_value *metadata =
        fields_find(delivery->task.message.headers, bytes_from_string(header));
    return metadata && metadata->type == WARREN_TABLE ? &metadata->as.fields : nullptr;
}

static uint32_t get_count(warren_fields metadata, const char *name, uint32_t max)
{
    int64_t count = 0;
    fields_get_integer(metadata, name, &count);
    return (uint32_t)MIN(MAX(count, 0), max);
}

bool parked_format_decode_restored(struct delivery *delivery, struct connection *connection)
{
    const warren_fields *metadata = find_metadata(delivery, RESTORED_HEADER);
    if (!metadata || delivery->exchange.size)
        return true;
    delivery->redelivered |= fields_find(*metadata, bytes_from_string("deliveries")) != nullptr;
    delivery->carried_deliveries = get_count(*metadata, "deliveries", INT32_MAX);
    delivery->task.job.failure_count = get_count(*metadata, "attempts", INT32_MAX);
    return decode_original(delivery, *metadata, connection);
}

warren_bytes parked_format_get_removal_reason(const struct delivery *delivery,
                                              const char *parking_queue)
{
    if (!find_metadata(delivery, PARKED_HEADER))
        return (warren_bytes){};
    const warren_value *deaths =
        fields_find(delivery->task.message.headers, bytes_from_string("x-death"));
    for (uint64_t i = 0; deaths && deaths->type == WARREN_ARRAY && i < deaths->as.fields.count;
         i++) {
        const warren_value *death = &deaths->as.fields.items[i].value;
        if (death->type != WARREN_TABLE)
            continue;
        /* A prefix, since an upgrade keeps the messages in a queue whose name is longer. */
        warren_bytes queue = fields_get_bytes(death->as.fields, "queue");
        queue.size = MIN(queue.size, strlen(parking_queue));
        if (bytes_equal_string(queue, parking_queue))
            return fields_get_bytes(death->as.fields, "reason");
    }
    return (warren_bytes){};
}

static bool set_failure_info(struct delivery *delivery, struct failure_info failure)
{
    struct failure_info *copy = arena_alloc(&delivery->task.arena, 1, sizeof *copy);
    if (!copy || !failure.id || !failure.reason)
        return false;
    *copy = failure;
    delivery->failure = copy;
    return true;
}

static const char *format_id(struct arena *arena, uint64_t bits)
{
    return arena_format(arena, "p%013" PRIx64, bits >> 12);
}

bool parked_format_decode_parked(struct delivery *delivery, struct connection *connection)
{
    struct arena *arena = &delivery->task.arena;
    const warren_fields *metadata = find_metadata(delivery, PARKED_HEADER);
    warren_bytes id = metadata ? fields_get_bytes(*metadata, "id") : (warren_bytes){};
    if (!id.size)
        return set_failure_info(
            delivery, (struct failure_info){format_id(arena, delivery_get_fingerprint(delivery)),
                                            .reason = "put here by another program"});
    warren_bytes reason = fields_get_bytes(*metadata, "reason");
    int64_t failed_at = 0;
    fields_get_integer(*metadata, "failed-at", &failed_at);
    struct failure_info failure = {.id = arena_copy(arena, id.data, id.size),
                                   .reason = arena_copy(arena, reason.data, reason.size),
                                   .attempts = get_count(*metadata, "attempts", INT32_MAX),
                                   .failed_at = (uint64_t)failed_at,
                                   .microseconds =
                                       get_count(*metadata, "failed-at-microseconds", SECOND - 1)};
    return set_failure_info(delivery, failure) && decode_original(delivery, *metadata, connection);
}

bool parked_format_record_failure(struct delivery *delivery)
{
    struct task *task = &delivery->task;
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return false;
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    struct failure_info failure = {.id = delivery->failure ? delivery->failure->id
                                                           : format_id(&task->arena, random),
                                   .reason = task_get_reason(task),
                                   .attempts = task->job.failure_count,
                                   .failed_at = (uint64_t)now.tv_sec,
                                   .microseconds = (uint32_t)(now.tv_nsec / 1000)};
    if (!delivery->failure)
        return set_failure_info(delivery, failure);
    *delivery->failure = failure;
    return true;
}
