#include "prefetch_estimator.h"

#include "macros.h"

constexpr usec PREFETCH_HORIZON = 100 * MILLISECOND;
constexpr usec MAX_HISTORY_TIME = 20 * SECOND;

enum {
    MAX_HISTORY_COUNT = 16 * PREFETCH_FULL_WINDOW,
    /* A few fast messages are weak evidence for a large window. */
    MAX_EXTRA_PER_SAMPLE = 8,
};

void prefetch_estimator_set_busy(struct prefetch_estimator *estimator, bool is_busy, usec now)
{
    if (estimator->is_busy && now > estimator->update_time)
        estimator->busy_time += now - estimator->update_time;
    estimator->is_busy = is_busy;
    estimator->update_time = MAX(now, estimator->update_time);
}

void prefetch_estimator_add_sample(struct prefetch_estimator *estimator, uint64_t bytes)
{
    estimator->sample_count++;
    estimator->bytes += bytes;
    if (estimator->sample_count > MAX_HISTORY_COUNT ||
        (estimator->busy_time > MAX_HISTORY_TIME && estimator->sample_count > 1)) {
        estimator->sample_count /= 2;
        estimator->bytes /= 2;
        estimator->busy_time /= 2;
    }
}

void prefetch_estimator_restart(struct prefetch_estimator *estimator, usec busy_time,
                                uint64_t bytes)
{
    estimator->sample_count = 1;
    estimator->busy_time = busy_time;
    estimator->bytes = bytes;
}

uint32_t prefetch_estimator_get_window(const struct prefetch_estimator *estimator,
                                       uint32_t min_window)
{
    uint64_t extra_count =
        estimator->sample_count * PREFETCH_HORIZON / (uint64_t)MAX(estimator->busy_time, 1);
    extra_count = MIN(extra_count, estimator->sample_count * MAX_EXTRA_PER_SAMPLE);
    extra_count = MIN(extra_count,
                      estimator->sample_count * PREFETCH_WINDOW_BYTES / MAX(estimator->bytes, 1));
    return (uint32_t)MIN(min_window + extra_count, prefetch_get_max_window(min_window));
}

uint32_t prefetch_get_max_window(uint32_t min_window)
{
    return MIN(MAX(2 * min_window, PREFETCH_FULL_WINDOW), UINT16_MAX);
}
