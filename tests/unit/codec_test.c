/* Frames, from a publish to a delivery. */
#include "delivery.h"
#include "outgoing_message.h"
#include "suite.h"
#include "table.h"
#include "value.h"

static struct delivery *assemble_delivery(const struct buffer *wire, uint32_t frame_max)
{
    struct assembler assembler = {.awaits_header = true, .channel = 1};
    struct delivery *delivery = nullptr;
    struct error error;
    for (size_t position = 0; position < buffer_get_size(wire);) {
        struct frame frame;
        warren_bytes rest = {.data = buffer_get_data(wire) + position,
                             .size = buffer_get_size(wire) - position};
        CHECK(!delivery && frame_split(rest, &frame) == FRAME_WHOLE);
        size_t size = frame.payload.size + FRAME_OVERHEAD;
        CHECK(size <= frame_max);
        CHECK(frame_split((warren_bytes){.data = rest.data, .size = size - 1}, &(struct frame){}) ==
              FRAME_PARTIAL);
        CHECK(frame.type == AMQP_FRAME_METHOD ||
              assembler_feed(&assembler, &frame, &delivery, &error));
        position += size;
    }
    CHECK(delivery != nullptr);
    return delivery;
}

TEST(body_is_unchanged_at_each_frame_boundary)
{
    enum { SMALL_FRAME = 4096, PAYLOAD = SMALL_FRAME - FRAME_OVERHEAD };
    static const size_t sizes[] = {0, 1, PAYLOAD - 1, PAYLOAD, PAYLOAD + 1, 3 * (size_t)PAYLOAD};
    static char body[3 * PAYLOAD];
    set_random_seed(1);
    for (size_t i = 0; i < sizeof body; i++)
        body[i] = (char)get_random_below(256);
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        [[gnu::cleanup(buffer_release)]] struct buffer scratch = {};
        [[gnu::cleanup(buffer_release)]] struct buffer wire = {};
        struct error error;
        struct publish_params params = {.body = {body, sizes[i]}, .frame_max = SMALL_FRAME};
        struct outgoing_message *message = outgoing_message_new(&params, &scratch, &error);
        CHECK(message != nullptr);
        outgoing_message_write(message, &wire, 1, SMALL_FRAME);
        struct delivery *delivery = assemble_delivery(&wire, SMALL_FRAME);
        CHECK(bytes_equal(delivery->task.message.body, params.body));
        delivery_free(delivery);
        outgoing_message_free(message);
    }
}

static bool is_safe_at_depth(int depth)
{
    char table[8 + 5 * (WARREN_MAX_DEPTH + 1)] = {};
    size_t size = 6 + 5 * (size_t)depth;
    write_big_endian(table, 4, size - 4);
    char *position = table + 5;
    for (; depth--; position += 5) {
        *position = 'A';
        write_big_endian(position + 1, 4, 5 * (uint64_t)depth + 1);
    }
    *position = 'V';
    CHECK(!table_is_safe((warren_bytes){.data = table, .size = size - 1}));
    return table_is_safe((warren_bytes){.data = table, .size = size});
}

TEST(nesting_is_allowed_up_to_the_stated_limit)
{
    CHECK(is_safe_at_depth(WARREN_MAX_DEPTH) && !is_safe_at_depth(WARREN_MAX_DEPTH + 1));
}
