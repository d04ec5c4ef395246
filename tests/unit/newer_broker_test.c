/* Frames of RabbitMQ 4.3 and later. They are written from the source of 4.4.2, and not recorded. */
#include "delivery.h"
#include "suite.h"
#include "value.h"

#define BYTES(literal) ((warren_bytes){.data = (literal), .size = sizeof(literal) - 1})
/* basic.deliver with the tag 1, redelivered, from the default exchange with the key "q". */
#define REDELIVERY                                                                                 \
    "\0\x3C\0\x3C"                                                                                 \
    "\x08warren-2"                                                                                 \
    "\0\0\0\0\0\0\0\x01"                                                                           \
    "\x01"                                                                                         \
    "\0"                                                                                           \
    "\x01q"
/* A content header for an empty body, with these two 64-bit headers. */
#define COUNTS(acquired, delivered)                                                                \
    "\0\x3C\0\0"                                                                                   \
    "\0\0\0\0\0\0\0\0"                                                                             \
    "\x20\0"                                                                                       \
    "\0\0\0\x34"                                                                                   \
    "\x10x-acquired-countl\0\0\0\0\0\0\0" acquired "\x10x-delivery-countl\0\0\0\0\0\0\0" delivered

static uint32_t get_earlier_deliveries(bool is_newer_broker, warren_bytes header)
{
    [[gnu::cleanup(empty_amqp_pool)]] amqp_pool_t pool;
    init_amqp_pool(&pool, 4096);
    struct assembler assembler = {.has_acquired_count = is_newer_broker};
    struct frame method_frame = {
        .type = AMQP_FRAME_METHOD, .channel = 1, .payload = BYTES(REDELIVERY)};
    struct frame header_frame = {.type = AMQP_FRAME_HEADER, .channel = 1, .payload = header};
    amqp_method_t method;
    struct delivery *delivery;
    struct error error;
    CHECK(frame_decode_method(&method_frame, &pool, &method));
    CHECK(assembler_begin(&assembler, 1, &method, &error));
    CHECK(assembler_feed(&assembler, &header_frame, &delivery, &error) && delivery);
    delivery_decode(delivery, &pool);
    uint32_t count = delivery->earlier_deliveries;
    delivery_free(delivery);
    return count;
}

TEST(forwarded_delivery_count_is_capped_by_the_acquired_count)
{
    CHECK(get_earlier_deliveries(true, BYTES(COUNTS("\x01", "\x10"))) == 1);
}

TEST(nacks_and_timeouts_do_not_count_as_deliveries)
{
    CHECK(get_earlier_deliveries(true, BYTES(COUNTS("\x09", "\x02"))) == 2);
}

TEST(acquired_count_of_an_older_broker_is_the_senders_and_is_ignored)
{
    CHECK(get_earlier_deliveries(false, BYTES(COUNTS("\x01", "\x10"))) == 16);
}

TEST(update_secret_has_the_layout_of_the_specification)
{
    [[gnu::cleanup(buffer_release)]] struct buffer out = {};
    frames_put_update_secret(&out, BYTES("jwt"));
    CHECK(out.bytes &&
          bytes_equal((warren_bytes){.data = buffer_get_data(&out), .size = buffer_get_size(&out)},
                      BYTES("\x01\0\0\0\0\0\x19"
                            "\0\x0A\0\x46"
                            "\0\0\0\x03jwt"
                            "\x0Dtoken renewal\xCE")));
}
