/* Estimates the throughput of a workflow, and from it the prefetch window.
 *
 * Only busy time counts, so an empty queue does not lower the estimate.
 */
#pragma once

#include "clock.h"

enum { PREFETCH_FULL_WINDOW = 2048, PREFETCH_WINDOW_BYTES = 32 << 20 };

struct prefetch_estimator {
    usec busy_time;
    uint64_t sample_count, bytes; /* in that time; all three are halved as they age */
    bool is_busy;
    usec update_time;
};

/* Records whether the workflow has work from `now` on. */
void prefetch_estimator_set_busy(struct prefetch_estimator *estimator, bool is_busy, usec now);
void prefetch_estimator_add_sample(struct prefetch_estimator *estimator, uint64_t bytes);
/* Replaces the history with one message of `bytes` that took `busy_time`. */
void prefetch_estimator_restart(struct prefetch_estimator *estimator, usec busy_time,
                                uint64_t bytes);

/* Returns `min_window` plus the number of messages that can start within PREFETCH_HORIZON. */
uint32_t prefetch_estimator_get_window(const struct prefetch_estimator *estimator,
                                       uint32_t min_window);
uint32_t prefetch_get_max_window(uint32_t min_window);
