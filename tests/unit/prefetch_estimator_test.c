#include "prefetch_estimator.h"
#include "suite.h"

static uint32_t estimate_window(unsigned run_count, usec run_time, usec idle_time, uint64_t bytes)
{
    struct prefetch_estimator estimator = {};
    usec now = 0;
    while (run_count--) {
        prefetch_estimator_set_busy(&estimator, true, now += idle_time);
        prefetch_estimator_set_busy(&estimator, false, now += run_time);
        prefetch_estimator_add_sample(&estimator, bytes);
    }
    return prefetch_estimator_get_window(&estimator, 1);
}

TEST(a_slow_workflow_fetches_nothing_ahead)
{
    CHECK(estimate_window(0, 0, 0, 256) == 1);
    CHECK(estimate_window(1000, 200 * MILLISECOND, 0, 256) == 1);
}

TEST(a_fast_workflow_gets_the_full_window_however_rare_its_messages)
{
    CHECK(estimate_window(1000, 10, 0, 256) == PREFETCH_FULL_WINDOW);
    CHECK(estimate_window(1000, 10, MINUTE, 256) == PREFETCH_FULL_WINDOW);
}

TEST(window_grows_with_the_sample_count)
{
    CHECK(estimate_window(2, 10, 0, 256) == 17);
}

TEST(a_window_of_large_messages_is_bounded_in_bytes)
{
    CHECK(estimate_window(1000, 10, 0, 8 << 20) == 5);
}
