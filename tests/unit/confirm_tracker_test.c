/* The confirm tracker against a model of the broker. */
#include "confirm_tracker.h"
#include "suite.h"
#include "value.h"

enum { MESSAGE_COUNT = 60, STEP_COUNT = 500, SEED_COUNT = 1000 };
enum behavior { ROUTABLE, UNROUTABLE, INVALID };

static struct model {
    struct confirm_tracker confirms;
    struct buffer scratch;
    usec now;
    uint64_t submitted;
    enum behavior behaviors[MESSAGE_COUNT];
    unsigned outcomes[MESSAGE_COUNT], writes[MESSAGE_COUNT], stored[MESSAGE_COUNT];
    /* The current channel, by sequence number. */
    uint64_t wire[MESSAGE_COUNT + 2], written, read;
    bool is_acked[MESSAGE_COUNT + 2];
} model;

/* All have the same key and body, so only their timestamps distinguish them. */
static struct outgoing_message *make_message(uint64_t token)
{
    struct error error;
    struct publish_params params = {
        .key = bytes_from_string("key"),
        .body = bytes_from_string("body"),
        .frame_max = FRAME_MAX,
        .properties = {._flags = AMQP_BASIC_TIMESTAMP_FLAG, .timestamp = token}};
    struct outgoing_message *message = outgoing_message_new(&params, &model.scratch, &error);
    CHECK(message != nullptr);
    message->token = token;
    message->deadline = model.now + MINUTE;
    return message;
}

static void write_next_message(void)
{
    struct outgoing_message *message = confirm_tracker_take_next(&model.confirms);
    if (!message)
        return;
    model.wire[++model.written] = message->token;
    model.is_acked[model.written] = false;
    model.writes[message->token]++;
    CHECK(message->sequence == model.written);
}

static void close_channel(const char *close_reason)
{
    confirm_tracker_interrupt(&model.confirms, close_reason);
    model.written = model.read = 0;
}

static void simulate_broker_read(void)
{
    if (model.read == model.written)
        return;
    uint64_t token = model.wire[++model.read];
    if (model.behaviors[token] == INVALID) {
        close_channel("poison");
    } else if (model.behaviors[token] == ROUTABLE) {
        model.stored[token]++;
    } else {
        struct outgoing_message *copy = make_message(token);
        warren_bytes properties = {.data = copy->header.data + CONTENT_PREAMBLE,
                                   .size = copy->header.size - CONTENT_PREAMBLE};
        confirm_tracker_apply_return(&model.confirms, &(struct returned){.exchange = copy->exchange,
                                                                         .key = copy->key,
                                                                         .properties = properties,
                                                                         .body = copy->body});
        outgoing_message_free(copy);
    }
}

static void simulate_broker_ack(uint64_t sequence, bool multiple)
{
    if (!sequence || (model.is_acked[sequence] && !multiple))
        return;
    for (uint64_t acked = multiple ? 1 : sequence; acked <= sequence; acked++)
        model.is_acked[acked] = true;
    confirm_tracker_apply_confirm(&model.confirms, sequence, multiple, true);
}

static void check_settled_messages(bool time_has_passed)
{
    list_for_each (node, &model.confirms.settled) {
        const struct outgoing_message *message = outgoing_message_from_link(node);
        enum behavior behavior = model.behaviors[message->token];
        CHECK(model.outcomes[message->token]++ == 0);
        CHECK(message->outcome != WARREN_CONFIRMED || model.stored[message->token]);
        CHECK(message->outcome != WARREN_NOT_SENT || !model.writes[message->token]);
        CHECK(time_has_passed || message->outcome == (behavior == ROUTABLE     ? WARREN_CONFIRMED
                                                      : behavior == UNROUTABLE ? WARREN_UNROUTABLE
                                                                               : WARREN_REFUSED));
    }
    outgoing_messages_free(&model.confirms.settled);
}

static void run_step(uint32_t roll, bool time_passes)
{
    if (roll < 20 && model.submitted < MESSAGE_COUNT) {
        uint32_t kind = get_random_below(10);
        model.behaviors[model.submitted] = kind == 0 ? INVALID : kind < 3 ? UNROUTABLE : ROUTABLE;
        list_append(&model.confirms.waiting, &make_message(model.submitted++)->link);
    } else if (roll < 50) {
        write_next_message();
    } else if (roll < 75) {
        simulate_broker_read();
    } else if (roll < 95) {
        simulate_broker_ack(get_random_below((uint32_t)model.read + 1), get_random_below(2));
    } else if (roll < 97) {
        close_channel(nullptr);
    } else if (time_passes) {
        confirm_tracker_expire(&model.confirms, model.now += 20 * SECOND, "too late");
    }
    check_settled_messages(time_passes);
}

TEST(each_message_gets_one_correct_outcome)
{
    for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
        bool time_passes = seed % 2;
        set_random_seed(seed);
        model = (struct model){};
        confirm_tracker_init(&model.confirms);
        for (int i = 0; i < STEP_COUNT; i++)
            run_step(get_random_below(100), time_passes);
        for (int i = 0; i < 4 * MESSAGE_COUNT; i++) {
            write_next_message();
            simulate_broker_read();
            simulate_broker_ack(model.read, true);
        }
        check_settled_messages(time_passes);
        for (uint64_t token = 0; token < model.submitted; token++)
            CHECK(model.outcomes[token] == 1);
        buffer_release(&model.scratch);
    }
}

TEST(ambiguous_return_confirms_no_candidate)
{
    model = (struct model){};
    confirm_tracker_init(&model.confirms);
    for (uint64_t token = 0; token < 2; token++) {
        list_append(&model.confirms.waiting, &make_message(token)->link);
        write_next_message();
    }
    confirm_tracker_apply_return(&model.confirms,
                                 &(struct returned){.exchange = bytes_from_string(""),
                                                    .key = bytes_from_string("key"),
                                                    .properties = bytes_from_string("changed"),
                                                    .body = bytes_from_string("body")});
    confirm_tracker_apply_confirm(&model.confirms, 2, true, true);
    CHECK(outgoing_message_from_link(model.confirms.settled.next)->outcome == WARREN_UNCERTAIN);
    CHECK(outgoing_message_from_link(model.confirms.settled.previous)->outcome == WARREN_UNCERTAIN);
    outgoing_messages_free(&model.confirms.settled);
    buffer_release(&model.scratch);
}
