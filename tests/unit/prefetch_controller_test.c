#include "prefetch_controller.h"
#include "prefetch_estimator.h"
#include "suite.h"

constexpr usec NOW = MINUTE;

static struct execution_config execution;
static struct prefetch_controller controller;
static struct work_queue_snapshot snapshot;
static struct prefetch_observation observation;

/* Starts a consumer of a quorum queue that has had traffic at NOW. */
static void set_up(uint32_t prefetch, int unacked_count)
{
    execution = (struct execution_config){.scheduler = {.concurrency = 1, .batch_size = 1}};
    controller = (struct prefetch_controller){};
    snapshot = (struct work_queue_snapshot){};
    observation = (struct prefetch_observation){
        .snapshot = &snapshot, .estimated_window = prefetch, .last_traffic_time = NOW};
    prefetch_controller_start(&controller, &(struct prefetch_config){.execution = &execution,
                                                                     .may_be_quorum = true,
                                                                     .is_replaceable = true});
    prefetch_controller_begin_generation(&controller, NOW);
    controller.prefetch = prefetch;
    prefetch_controller_add_unacked(&controller, unacked_count);
}

static bool decides(usec now, enum prefetch_action action, usec deadline)
{
    struct prefetch_decision decision = prefetch_controller_update(&controller, &observation, now);
    return decision.action == action && decision.deadline == deadline;
}

TEST(full_window_is_resized_only_for_a_significant_change)
{
    static const struct {
        uint32_t prefetch, estimate, expected;
    } cases[] = {{100, 199, 100},
                 {100, 200, 200},
                 {100, 26, 100},
                 {100, 25, 25},
                 {2000, PREFETCH_FULL_WINDOW, PREFETCH_FULL_WINDOW}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        set_up(cases[i].prefetch, (int)cases[i].prefetch);
        observation.estimated_window = cases[i].estimate;
        CHECK(decides(
            NOW, cases[i].expected == cases[i].prefetch ? PREFETCH_KEEP : PREFETCH_REPLACE, NEVER));
        CHECK(controller.prefetch == cases[i].expected);
    }
}

TEST(resize_respects_the_settings_the_queue_and_a_pending_cancel)
{
    set_up(10, 10);
    observation.estimated_window = 1000;
    observation.is_cancelling = true;
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER));
    observation.is_cancelling = controller.config.is_replaceable = false;
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER));
    controller.config.is_replaceable = true;
    controller.config.fixed_prefetch = 10;
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER));
    controller.config.fixed_prefetch = 0;
    execution.scheduler.limit = 15;
    CHECK(decides(NOW, PREFETCH_REPLACE, NEVER) && controller.prefetch == 15);
}

TEST(acks_are_withheld_briefly_to_fill_the_window_before_a_resize)
{
    set_up(100, 24);
    observation.estimated_window = 400;
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER));
    prefetch_controller_add_unacked(&controller, 1);
    CHECK(decides(NOW, PREFETCH_KEEP, NOW));
    CHECK(prefetch_controller_update_fill(&controller, false, NOW) == NOW + FILL_TIMEOUT);
    CHECK(prefetch_controller_update_fill(&controller, false, NOW + FILL_TIMEOUT) == 0);
    CHECK(decides(NOW + FILL_TIMEOUT, PREFETCH_KEEP, NEVER));
    CHECK(decides(NOW + SECOND, PREFETCH_KEEP, NOW + SECOND));
    prefetch_controller_add_unacked(&controller, 75);
    CHECK(decides(NOW + SECOND, PREFETCH_REPLACE, NOW + SECOND) && !controller.fill_deadline);
}

TEST(slowdown_shrinks_the_window_and_requeues_except_from_a_stream)
{
    for (int is_stream = 0; is_stream <= 1; is_stream++) {
        set_up(100, 50);
        controller.config.is_stream = is_stream;
        snapshot = (struct work_queue_snapshot){.waiting_count = 49, .waiting_since = NOW};
        CHECK(decides(NOW, PREFETCH_KEEP, NOW + SLOWDOWN_TIMEOUT));
        CHECK(prefetch_controller_has_slowdown(&controller, &observation, NOW + SLOWDOWN_TIMEOUT));
        observation.estimated_window = 60;
        CHECK(decides(NOW + SLOWDOWN_TIMEOUT,
                      is_stream ? PREFETCH_REPLACE : PREFETCH_REPLACE_AND_REQUEUE, NEVER));
        CHECK(controller.prefetch == 60);
    }
}

TEST(cancel_waits_for_messages_in_transit_if_they_are_ordered_or_redelivered)
{
    for (int is_ordered = 0; is_ordered <= 1; is_ordered++) {
        set_up(100, 1);
        execution.order = is_ordered ? ORDER_QUEUE : ORDER_NONE;
        prefetch_controller_record_arrival(&controller, !is_ordered, NOW);
        snapshot.is_throttled = true;
        CHECK(decides(NOW, PREFETCH_KEEP, NOW + TRANSIT_TIMEOUT));
        CHECK(decides(NOW + TRANSIT_TIMEOUT, PREFETCH_REPLACE_AND_REQUEUE, NEVER));
        CHECK(controller.prefetch == 1);
    }
}

TEST(retries_that_use_half_the_window_get_one_new_generation)
{
    set_up(10, 10);
    snapshot = (struct work_queue_snapshot){.delayed_count = 4, .retry_hold_count = 4};
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER));
    observation.held = (struct held_counts){.count = 1, .cumulative_count = 1};
    execution.order = ORDER_QUEUE;
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER));
    execution.order = ORDER_NONE;
    CHECK(decides(NOW, PREFETCH_REPLACE, NEVER) && controller.prefetch == 10);
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER));
}

TEST(paused_input_fetches_a_new_probe_only_when_it_needs_one)
{
    set_up(1, 1);
    snapshot.is_throttled = true;
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER));
    snapshot.needs_new_probe = true;
    CHECK(decides(NOW, PREFETCH_REPLACE, NEVER));
}

TEST(stop_cancels_first_after_a_redelivery_or_with_auto_ack)
{
    set_up(10, 1);
    snapshot.is_stopping = true;
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER) && prefetch_controller_may_close(&controller, false));
    prefetch_controller_record_arrival(&controller, true, NOW);
    CHECK(decides(NOW, PREFETCH_KEEP, NOW + TRANSIT_TIMEOUT));
    CHECK(!prefetch_controller_may_close(&controller, false));
    CHECK(decides(NOW + SECOND, PREFETCH_CANCEL, NOW + SECOND));
    CHECK(!prefetch_controller_may_close(&controller, true));
    CHECK(prefetch_controller_may_close(&controller, false));

    set_up(10, 1);
    controller.config.auto_ack = snapshot.is_stopping = true;
    CHECK(!prefetch_controller_may_close(&controller, false));
    CHECK(decides(NOW, PREFETCH_CANCEL, NEVER));
    CHECK(decides(NOW, PREFETCH_KEEP, NEVER));
}

TEST(reading_pauses_only_if_memory_is_full_and_nothing_can_be_requeued)
{
    set_up(10, 1);
    snapshot = (struct work_queue_snapshot){.waiting_count = 1, .held_bytes = 1 << 30};
    CHECK(!prefetch_controller_should_pause_reading(&controller, &snapshot));
    controller.config.auto_ack = true;
    CHECK(prefetch_controller_should_pause_reading(&controller, &snapshot));
    snapshot.is_stopping = true;
    CHECK(!prefetch_controller_should_pause_reading(&controller, &snapshot));
}

TEST(redelivered_messages_are_fetched_in_small_steps_until_a_timeout)
{
    set_up(10, 10);
    CHECK(prefetch_controller_fetch_redelivered(&controller, 90, true, NOW).action ==
          PREFETCH_KEEP);
    CHECK(prefetch_controller_fetch_redelivered(&controller, 90, false, NOW).action ==
          PREFETCH_REPLACE);
    CHECK(controller.prefetch == 30);
    usec deadline = prefetch_controller_fetch_redelivered(&controller, 90, false, NOW).deadline;
    CHECK(deadline == NOW + REDELIVERY_TIMEOUT);
    CHECK(prefetch_controller_fetch_redelivered(&controller, 90, false, deadline).action ==
          PREFETCH_END_FETCH);
}
