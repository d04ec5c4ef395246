#include "ack_batcher.h"
#include "suite.h"

static usec record_flush(struct ack_batcher *batcher, uint32_t window, uint32_t count,
                         uint64_t bytes)
{
    struct ack_observation observation = {.window = window, .settled_count = count};
    return ack_batcher_record_flush(batcher, &observation,
                                    (struct ack_flush){.is_empty = !count, .bytes = bytes}, SECOND);
}

TEST(first_ack_is_immediate_and_later_acks_wait_for_the_delay_or_a_quarter_window)
{
    struct ack_batcher batcher;
    ack_batcher_init(&batcher, true);
    struct ack_observation observation = {.window = 100, .settled_count = 24};
    CHECK(ack_batcher_should_flush(&batcher, &observation, SECOND));
    record_flush(&batcher, 100, 1, 0);
    CHECK(ack_batcher_get_deadline(&batcher, &observation) == SECOND + MIN_ACK_DELAY);
    CHECK(!ack_batcher_should_flush(&batcher, &observation, SECOND + MIN_ACK_DELAY - 1));
    CHECK(ack_batcher_should_flush(&batcher, &observation, SECOND + MIN_ACK_DELAY));
    observation.settled_count = 25;
    CHECK(ack_batcher_should_flush(&batcher, &observation, SECOND));
    observation = (struct ack_observation){.window = 100, .is_stopping = true};
    CHECK(ack_batcher_should_flush(&batcher, &observation, SECOND));
    observation.is_stopping = false;
    ack_batcher_expire_delay(&batcher, SECOND);
    CHECK(ack_batcher_should_flush(&batcher, &observation, SECOND));
}

TEST(ack_delay_doubles_only_in_synchronous_mode_and_ends_with_an_empty_flush)
{
    static const usec delays[] = {2, 4, 8, 8};
    struct ack_batcher synchronous, asynchronous;
    ack_batcher_init(&synchronous, true);
    ack_batcher_init(&asynchronous, false);
    for (size_t i = 0; i < sizeof delays / sizeof *delays; i++) {
        record_flush(&synchronous, 8, 1, 0);
        record_flush(&asynchronous, 8, 1, 0);
        CHECK(synchronous.delay == delays[i] * MILLISECOND && asynchronous.delay == MIN_ACK_DELAY);
    }
    record_flush(&synchronous, 8, 0, 0);
    CHECK(ack_batcher_get_deadline(&synchronous, &(struct ack_observation){}) == NEVER);
    record_flush(&asynchronous, 7, 1, 0); /* this window is too small for a batch */
    CHECK(ack_batcher_get_deadline(&asynchronous, &(struct ack_observation){}) == NEVER);
}

TEST(window_fill_and_pending_cancel_withhold_all_acks)
{
    struct ack_batcher batcher;
    ack_batcher_init(&batcher, true);
    struct ack_observation observation = {.window = 8, .settled_count = 8, .fill_deadline = MINUTE};
    CHECK(!ack_batcher_should_flush(&batcher, &observation, SECOND));
    CHECK(ack_batcher_get_deadline(&batcher, &observation) == MINUTE);
    observation = (struct ack_observation){.awaits_cancel = true, .is_stopping = true};
    record_flush(&batcher, 8, 1, 0);
    CHECK(!ack_batcher_should_flush(&batcher, &observation, MINUTE));
    CHECK(ack_batcher_get_deadline(&batcher, &observation) == NEVER);
}

TEST(reads_are_batched_only_at_a_high_rate_with_a_large_window)
{
    static const struct {
        uint32_t window, count;
        uint64_t bytes;
        usec expected_interval;
    } cases[] = {{1024, 32, 0, READ_INTERVAL},
                 {1024, 31, 0, 0},
                 {1023, 32, 0, 0},
                 {32, 2, 2 << 20, READ_INTERVAL},
                 {8, 2, 2 << 20, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct ack_batcher batcher;
        ack_batcher_init(&batcher, true);
        CHECK(record_flush(&batcher, cases[i].window, cases[i].count, cases[i].bytes) ==
              cases[i].expected_interval);
    }
}
