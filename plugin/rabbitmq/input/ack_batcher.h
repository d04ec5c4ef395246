/* Decides when settled messages are acknowledged, and whether socket reads are batched. It does no
 * I/O, takes no lock and reads no clock.
 *
 * The first ack is sent at once, and starts an ack delay. Messages that settle during the delay are
 * acknowledged together, at its end or as soon as they fill a quarter of the window, so the broker
 * never waits for credit. The delay doubles while acks keep coming, and ends with an empty flush.
 *
 * The broker writes a few messages at a time, and waking two threads for each write costs more than
 * the messages do. So at a high message rate, reads are at least READ_INTERVAL apart.
 */
#pragma once

#include "clock.h"

constexpr usec MIN_ACK_DELAY = 2 * MILLISECOND;
constexpr usec MAX_ACK_DELAY = 8 * MILLISECOND;
constexpr usec READ_INTERVAL = MILLISECOND;

struct ack_batcher {
    usec max_delay;
    usec delay, flush_deadline; /* both 0 unless an ack delay is running */
};

struct ack_observation {
    uint32_t window;        /* how many unacknowledged messages the broker allows */
    uint32_t settled_count; /* messages that are ready to be acknowledged */
    usec fill_deadline;     /* unless 0, the prefetch controller withholds acks until this time */
    bool awaits_cancel;     /* no ack may be sent until the consumer is cancelled */
    bool is_stopping;
};

/* What one flush has collected. */
struct ack_flush {
    bool is_empty;
    uint64_t bytes;
};

void ack_batcher_init(struct ack_batcher *batcher, bool is_synchronous);

/* Returns the number of settled messages that ends an ack delay early. */
uint32_t ack_batcher_get_batch_size(const struct ack_observation *observation);
/* Returns true if the settled messages must be acknowledged now. */
bool ack_batcher_should_flush(const struct ack_batcher *batcher,
                              const struct ack_observation *observation, usec now);
/* Starts the next ack delay. Returns the connection's read interval, or 0 for unbatched reads. */
usec ack_batcher_record_flush(struct ack_batcher *batcher,
                              const struct ack_observation *observation, struct ack_flush flush,
                              usec now);
/* Makes the current ack delay end at `now`. */
void ack_batcher_expire_delay(struct ack_batcher *batcher, usec now);
/* Returns when a flush is due if no further message settles, or NEVER. */
usec ack_batcher_get_deadline(const struct ack_batcher *batcher,
                              const struct ack_observation *observation);
