#include "activity_reporter.h"

#include <stdio.h>

#include "parse.h"

static void report_listening(struct activity_reporter *reporter)
{
    reconnector_report_state(reporter->reconnector, WARREN_READY, "listening on %s at %s",
                             reporter->tracker->consumer->queue.name,
                             reporter->reconnector->connection.peer);
}

/* A workflow's reason can quote a message, so it is in the state's detail and not in its cause. */
static void report_pause(struct activity_reporter *reporter,
                         const struct work_queue_snapshot *snapshot)
{
    char detail[2 * ERROR_TEXT_SIZE], stall_cause[256];
    const char *cause = snapshot->is_store_failing ? snapshot->pause_reason
                                                   : "the workflow or its output is unavailable";
    if (reporter->activity == ACTIVITY_STALLED) {
        snprintf(stall_cause, sizeof stall_cause,
                 "stalled: no message has finished for %s, and no other can run; waiting for a "
                 "retry: %u, waiting for the broker to confirm their copy: %u",
                 format_duration(STALL_TIMEOUT).text, snapshot->idle_delayed_count,
                 delivery_tracker_get_held_counts(reporter->tracker).count);
        cause = stall_cause;
        snprintf(detail, sizeof detail, "%s%s%s", cause,
                 snapshot->idle_delayed_count ? "; last failure: " : "",
                 snapshot->idle_delayed_count ? snapshot->pause_reason : "");
    } else {
        snprintf(detail, sizeof detail, "paused, and probing: %s", snapshot->pause_reason);
    }
    event_queue_set_state_with_cause(reporter->reconnector->event_queue, WARREN_PAUSED, detail,
                                     cause);
}

void activity_reporter_start(struct activity_reporter *reporter, struct reconnector *reconnector,
                             const struct delivery_tracker *tracker)
{
    *reporter = (struct activity_reporter){
        .reconnector = reconnector, .tracker = tracker, .activity = ACTIVITY_LISTENING};
    report_listening(reporter);
}

usec activity_reporter_update(struct activity_reporter *reporter,
                              const struct work_queue_snapshot *snapshot, usec now)
{
    uint32_t copy_count = delivery_tracker_get_held_counts(reporter->tracker).count;
    struct stall_observation observation = {
        .progress = snapshot->progress,
        .is_saturated = snapshot->blocked_count || snapshot->idle_blocked_count ||
                        reporter->tracker->holding_count ||
                        consumer_is_saturated(reporter->tracker->consumer),
        .is_obstructed = snapshot->idle_delayed_count || (copy_count && !snapshot->active_count),
    };
    usec deadline = stall_detector_update(&reporter->stall_detector, observation, now);
    enum activity activity = snapshot->is_store_failing            ? ACTIVITY_STORE_FAILING
                             : snapshot->is_paused                 ? ACTIVITY_DEFERRED
                             : reporter->stall_detector.is_stalled ? ACTIVITY_STALLED
                                                                   : ACTIVITY_LISTENING;
    if (activity == reporter->activity)
        return deadline;
    reporter->activity = activity;
    if (activity == ACTIVITY_LISTENING)
        report_listening(reporter);
    else
        report_pause(reporter, snapshot);
    return deadline;
}
