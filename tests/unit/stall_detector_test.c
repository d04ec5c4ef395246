#include "stall_detector.h"
#include "suite.h"

static const struct stall_observation obstructed = {.is_saturated = true, .is_obstructed = true};

TEST(stall_is_reported_after_the_timeout_and_outlasts_a_running_retry)
{
    struct stall_detector detector = {};
    CHECK(stall_detector_update(&detector, obstructed, SECOND) == SECOND + STALL_TIMEOUT);
    stall_detector_update(&detector, obstructed, STALL_TIMEOUT);
    CHECK(!detector.is_stalled);
    stall_detector_update(&detector, obstructed, SECOND + STALL_TIMEOUT);
    CHECK(detector.is_stalled);
    stall_detector_update(&detector, (struct stall_observation){.is_saturated = true}, MINUTE);
    CHECK(detector.is_stalled);
}

TEST(progress_or_free_capacity_ends_a_stall)
{
    static const struct stall_observation endings[] = {
        {.progress = 1, .is_saturated = true, .is_obstructed = true}, {.is_obstructed = true}};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct stall_detector detector = {};
        stall_detector_update(&detector, obstructed, 0);
        stall_detector_update(&detector, obstructed, MINUTE);
        CHECK(detector.is_stalled);
        stall_detector_update(&detector, endings[i], MINUTE);
        CHECK(!detector.is_stalled);
    }
}

TEST(long_run_with_a_full_window_is_not_a_stall)
{
    struct stall_detector detector = {};
    for (usec now = 0; now < 20 * MINUTE; now += MINUTE)
        stall_detector_update(&detector, (struct stall_observation){.is_saturated = true}, now);
    CHECK(!detector.is_stalled);
}
