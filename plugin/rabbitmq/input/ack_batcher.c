#include "ack_batcher.h"

#include "macros.h"
#include "prefetch_estimator.h"

enum {
    READ_BATCHING_THRESHOLD = 16, /* messages per READ_INTERVAL */
    BYTES_PER_MESSAGE = 16 << 10, /* this many bytes count as one more message */
};

void ack_batcher_init(struct ack_batcher *batcher, bool is_synchronous)
{
    /* In asynchronous mode a message runs only after its ack, so the delay must stay short. */
    *batcher = (struct ack_batcher){.max_delay = is_synchronous ? MAX_ACK_DELAY : MIN_ACK_DELAY};
}

uint32_t ack_batcher_get_batch_size(const struct ack_observation *observation)
{
    return MAX(observation->window / 4, 1);
}

bool ack_batcher_should_flush(const struct ack_batcher *batcher,
                              const struct ack_observation *observation, usec now)
{
    if (observation->fill_deadline || observation->awaits_cancel)
        return false;
    return now >= batcher->flush_deadline || observation->is_stopping ||
           observation->settled_count >= ack_batcher_get_batch_size(observation);
}

/* Returns true if `count` messages (`bytes` in total) in `delay` reach READ_BATCHING_THRESHOLD, and
 * `window` is large enough that the broker keeps sending during a READ_INTERVAL. */
static bool should_batch_reads(usec delay, uint64_t count, uint64_t bytes, uint32_t window)
{
    uint64_t weighted_count = count + bytes / BYTES_PER_MESSAGE;
    uint64_t interval_count = (uint64_t)(MAX(delay, MIN_ACK_DELAY) / READ_INTERVAL);
    return weighted_count >= READ_BATCHING_THRESHOLD * interval_count &&
           window * weighted_count >= count * PREFETCH_FULL_WINDOW / 2;
}

usec ack_batcher_record_flush(struct ack_batcher *batcher,
                              const struct ack_observation *observation, struct ack_flush flush,
                              usec now)
{
    if (flush.is_empty || ack_batcher_get_batch_size(observation) == 1) {
        batcher->delay = batcher->flush_deadline = 0;
        return 0;
    }
    bool batches_reads = should_batch_reads(batcher->delay, observation->settled_count, flush.bytes,
                                            observation->window);
    batcher->delay = batcher->delay ? MIN(2 * batcher->delay, batcher->max_delay) : MIN_ACK_DELAY;
    batcher->flush_deadline = now + batcher->delay;
    return batches_reads ? READ_INTERVAL : 0;
}

void ack_batcher_expire_delay(struct ack_batcher *batcher, usec now)
{
    batcher->flush_deadline = now;
}

usec ack_batcher_get_deadline(const struct ack_batcher *batcher,
                              const struct ack_observation *observation)
{
    if (observation->awaits_cancel)
        return NEVER;
    if (observation->fill_deadline)
        return observation->fill_deadline;
    return batcher->flush_deadline ? batcher->flush_deadline : NEVER;
}
