#include "delivery.h"

#include <stdlib.h>

#include "properties.h"

enum { ROUTE_FIELDS = 3 };

static void decode_properties_into(struct delivery *delivery, warren_field *fields,
                                   amqp_pool_t *pool)
{
    struct task *task = &delivery->task;
    uint64_t count = ROUTE_FIELDS;
    fields[0] = make_field("exchange", value_from_text(delivery->exchange));
    fields[1] = make_field("routing-key", value_from_text(delivery->routing_key));
    fields[2] =
        make_field("redelivered", value_from_integer(WARREN_BOOLEAN, delivery->redelivered));
    task->decode_error = properties_decode(delivery->encoded, pool, &task->arena, fields, &count,
                                           &task->message.headers);
    task->message.properties = (warren_fields){.items = fields, .count = count};
}

void delivery_decode(struct delivery *delivery, amqp_pool_t *pool)
{
    decode_properties_into(delivery, delivery->properties, pool);
    warren_fields headers = delivery->task.message.headers;
    int64_t count;
    /* On a first delivery, this header can only be the sender's. */
    if (delivery->redelivered && fields_get_integer(headers, "x-delivery-count", &count) &&
        count > 0)
        delivery->earlier_deliveries = (uint32_t)MIN(count, UINT32_MAX);
    /* After a nack, such a broker leaves the sender's x-delivery-count in place. */
    if (delivery->earlier_deliveries && delivery->has_acquired_count &&
        fields_get_integer(headers, "x-acquired-count", &count) && count > 0)
        delivery->earlier_deliveries = (uint32_t)MIN(count, delivery->earlier_deliveries);
    fields_get_integer(headers, "x-stream-offset", &delivery->offset);
}

void delivery_decode_again(struct delivery *delivery, amqp_pool_t *pool)
{
    size_t capacity = ROUTE_FIELDS + properties_count(delivery->encoded);
    warren_field *fields = arena_alloc(&delivery->task.arena, capacity, sizeof *fields);
    if (fields)
        decode_properties_into(delivery, fields, pool);
    else
        delivery->task.decode_error = "out of memory while decoding its properties";
}

uint64_t delivery_get_fingerprint(const struct delivery *delivery)
{
    const warren_message *message = &delivery->task.message;
    uint64_t hash = bytes_hash(HASH_SEED, message->body);
    hash = bytes_hash(hash, delivery->routing_key);
    hash = bytes_hash(hash, fields_get_bytes(message->properties, "message-id"));
    return bytes_hash(hash, fields_get_bytes(message->properties, "correlation-id"));
}

/* ---- Assembly ---- */

static bool fail_out_of_order(struct error *error)
{
    return error_set(error, ERROR_TRANSIENT, nullptr,
                     "the broker sent a message's frames out of order");
}

static void store_route(struct assembler *assembler, amqp_bytes_t exchange, amqp_bytes_t key)
{
    assembler->exchange_size = (uint8_t)exchange.len;
    assembler->key_size = (uint8_t)key.len;
    memcpy(assembler->route, exchange.bytes, exchange.len);
    memcpy(assembler->route + exchange.len, key.bytes, key.len);
}

bool assembler_begin(struct assembler *assembler, uint16_t channel, const amqp_method_t *method,
                     struct error *error)
{
    if (assembler->awaits_header || assembler->partial)
        return fail_out_of_order(error);
    assembler->awaits_header = true;
    assembler->channel = channel;
    assembler->consumer = 0;
    if (method->id == AMQP_BASIC_RETURN_METHOD) {
        const amqp_basic_return_t *returned = method->decoded;
        store_route(assembler, returned->exchange, returned->routing_key);
        return true;
    }
    if (method->id == AMQP_BASIC_GET_OK_METHOD) {
        const amqp_basic_get_ok_t *get_ok = method->decoded;
        assembler->tag = get_ok->delivery_tag;
        assembler->redelivered = get_ok->redelivered;
        store_route(assembler, get_ok->exchange, get_ok->routing_key);
        return true;
    }
    const amqp_basic_deliver_t *deliver = method->decoded;
    const unsigned char *digits = deliver->consumer_tag.bytes;
    for (size_t i = 0; i < deliver->consumer_tag.len; i++)
        if (digits[i] >= '0' && digits[i] <= '9')
            assembler->consumer = assembler->consumer * 10 + (uint32_t)(digits[i] - '0');
    assembler->tag = deliver->delivery_tag;
    assembler->redelivered = deliver->redelivered;
    store_route(assembler, deliver->exchange, deliver->routing_key);
    return true;
}

static bool start_delivery(struct assembler *assembler, warren_bytes payload, struct error *error)
{
    if (payload.size < CONTENT_PREAMBLE)
        return fail_out_of_order(error);
    uint64_t body_size = read_big_endian(payload.data + 4, 8);
    if (body_size > WARREN_MAX_BODY)
        return error_set(
            error, ERROR_PERMANENT, nullptr,
            "the broker announced a message above the limit of %u MiB; it stays queued",
            WARREN_MAX_BODY >> 20);

    warren_bytes encoded = {.data = payload.data + CONTENT_PREAMBLE,
                            .size = payload.size - CONTENT_PREAMBLE};
    size_t route_size = (size_t)assembler->exchange_size + assembler->key_size;
    size_t fixed_size =
        sizeof(struct delivery) + (ROUTE_FIELDS + properties_count(encoded)) * sizeof(warren_field);
    size_t size = fixed_size + route_size + encoded.size + body_size;
    struct delivery *delivery = malloc(size);
    if (!delivery)
        return error_set_no_memory(error);

    char *route = memcpy((char *)delivery + fixed_size, assembler->route, route_size);
    char *properties = memcpy(route + route_size, encoded.data, encoded.size);
    *delivery = (struct delivery){
        .task = {.message.body = {properties + encoded.size, body_size}, .size_bytes = size},
        .channel = assembler->channel,
        .consumer = assembler->consumer,
        .redelivered = assembler->redelivered,
        .has_acquired_count = assembler->has_acquired_count,
        .exchange = {route, assembler->exchange_size},
        .routing_key = {route + assembler->exchange_size, assembler->key_size},
        .encoded = {properties, encoded.size},
        .offset = -1,
    };
    ack_slot_init(&delivery->slot, assembler->tag);
    assembler->awaits_header = false;
    assembler->partial = delivery;
    assembler->filled_size = 0;
    return true;
}

bool assembler_feed(struct assembler *assembler, const struct frame *frame,
                    struct delivery **completed, struct error *error)
{
    *completed = nullptr;
    bool is_header = frame->type == AMQP_FRAME_HEADER;
    if (frame->channel != assembler->channel ||
        !(is_header ? assembler->awaits_header : assembler->partial != nullptr))
        return fail_out_of_order(error);
    if (is_header && !start_delivery(assembler, frame->payload, error))
        return false;

    warren_bytes body = assembler->partial->task.message.body;
    if (!is_header) {
        if (frame->payload.size > body.size - assembler->filled_size)
            return fail_out_of_order(error);
        memcpy((char *)body.data + assembler->filled_size, frame->payload.data,
               frame->payload.size);
        assembler->filled_size += frame->payload.size;
    }
    if (assembler->filled_size == body.size) {
        *completed = assembler->partial;
        assembler->partial = nullptr;
    }
    return true;
}

void assembler_reset(struct assembler *assembler)
{
    delivery_free(assembler->partial);
    assembler->partial = nullptr;
    assembler->awaits_header = false;
}
