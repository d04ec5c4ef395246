/* Any encoded properties: they can be parked, and decode to the same bytes. */
#include "parked_format.h"
#include "target.h"
#include "value.h"

static struct delivery *assemble_delivery(warren_bytes header, warren_bytes body,
                                          struct connection *connection)
{
    struct assembler assembler = {.awaits_header = true};
    struct delivery *delivery;
    struct error error;
    REQUIRE(assembler_feed(
        &assembler, &(struct frame){.type = AMQP_FRAME_HEADER, .channel = 0, .payload = header},
        &delivery, &error));
    REQUIRE(delivery ||
            assembler_feed(&assembler,
                           &(struct frame){.type = AMQP_FRAME_BODY, .channel = 0, .payload = body},
                           &delivery, &error));
    REQUIRE(delivery);
    delivery_decode(delivery, &connection->pool);
    return delivery;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    [[gnu::cleanup(buffer_release)]] struct buffer header = {};
    [[gnu::cleanup(buffer_release)]] struct buffer scratch = {};
    struct error error;
    struct connection connection;
    connection_init(&connection, nullptr);
    connection.frame_max = AMQP_FRAME_MIN_SIZE;
    buffer_append(&header, (char[CONTENT_PREAMBLE]){}, CONTENT_PREAMBLE);
    buffer_append(&header, data, size);
    struct delivery *first = assemble_delivery(
        (warren_bytes){.data = buffer_get_data(&header), .size = buffer_get_size(&header)},
        (warren_bytes){}, &connection);

    struct failure_info failure = {.id = "id", .reason = "reason", .attempts = 1, .failed_at = 1};
    first->failure = &failure;
    first->copy_purpose = COPY_TO_PARK;
    struct outgoing_message *parked =
        parked_format_encode(first, "queue", &connection, &scratch, &error);
    REQUIRE(parked);
    struct delivery *second = assemble_delivery(parked->header, parked->body, &connection);
    REQUIRE(parked_format_decode_parked(second, &connection));
    REQUIRE(bytes_equal(second->encoded, first->encoded) && second->task.message.body.size == 0);

    /* A publisher controls these bytes, so the envelope decoders must accept any. */
    parked_format_decode_restored(first, &connection);
    parked_format_decode_parked(first, &connection);
    delivery_free(first);
    delivery_free(second);
    outgoing_message_free(parked);
    connection_abort(&connection);
    return 0;
}
