#include "prefetch_controller.h"

#include "prefetch_estimator.h"

/* Limits the share of time in which acks are withheld. */
constexpr usec FILL_INTERVAL = 5 * FILL_TIMEOUT;

enum {
    MAX_HELD_FOR_RETRY = 10000,
    MAX_PROBE_CANDIDATES = 100, /* messages that a paused input holds, so that probes can rotate */
    MAX_HELD_BYTES = 2 * PREFETCH_WINDOW_BYTES,
};

static bool is_ordered(const struct prefetch_controller *controller)
{
    return controller->config.execution->order != ORDER_NONE;
}

static uint32_t get_min_window(const struct prefetch_controller *controller)
{
    return scheduler_get_min_window(&controller->config.execution->scheduler);
}

/* Applies the `prefetch` setting and the message limit to `estimated_window`. */
static uint32_t get_target_prefetch(const struct prefetch_controller *controller,
                                    uint32_t estimated_window)
{
    const struct prefetch_config *config = &controller->config;
    uint64_t target = config->fixed_prefetch ? config->fixed_prefetch : estimated_window;
    uint64_t limit = config->execution->scheduler.limit;
    return (uint32_t)(limit ? MIN(target, limit) : target);
}

void prefetch_controller_start(struct prefetch_controller *controller,
                               const struct prefetch_config *config)
{
    controller->config = *config;
    controller->is_ending = controller->is_redelivering = controller->has_redeliveries = false;
    controller->fill_deadline = 0;
    controller->prefetch = get_target_prefetch(controller, get_min_window(controller));
}

void prefetch_controller_begin_generation(struct prefetch_controller *controller, usec now)
{
    controller->unacked_count = 0;
    controller->last_fetch_time = now;
}

/* ---- The window ---- */

bool prefetch_controller_is_window_full(const struct prefetch_controller *controller)
{
    return !controller->config.auto_ack && controller->unacked_count >= controller->prefetch;
}

static void begin_fill(struct prefetch_controller *controller, usec now)
{
    if (controller->fill_deadline || now < controller->next_fill_time ||
        4 * controller->unacked_count < controller->prefetch)
        return;
    controller->fill_deadline = now + FILL_TIMEOUT;
    controller->next_fill_time = now + FILL_INTERVAL;
}

usec prefetch_controller_update_fill(struct prefetch_controller *controller, bool is_stopping,
                                     usec now)
{
    if (now >= controller->fill_deadline || is_stopping)
        controller->fill_deadline = 0;
    return controller->fill_deadline;
}

static void set_prefetch(struct prefetch_controller *controller, uint32_t prefetch)
{
    controller->prefetch = prefetch;
    controller->fill_deadline = controller->next_fill_time = 0;
}

bool prefetch_controller_should_pause_reading(const struct prefetch_controller *controller,
                                              const struct work_queue_snapshot *snapshot)
{
    /* If no message can be requeued, only TCP back pressure bounds memory. */
    bool can_requeue =
        !controller->config.auto_ack && !controller->config.is_stream && !is_ordered(controller);
    return !can_requeue && snapshot->waiting_count + snapshot->blocked_count > 0 &&
           snapshot->held_bytes > MAX_HELD_BYTES && !snapshot->is_stopping;
}

/* ---- Cancelling ---- */

/* Returns the earliest time for a cancel, if there is no traffic until then. A message in transit
 * to a cancelled consumer is requeued. That can break the order, or use the last allowed delivery
 * of a redelivered message. */
static usec get_cancel_time(const struct prefetch_controller *controller,
                            const struct prefetch_observation *observation)
{
    bool is_requeue_unsafe =
        controller->is_redelivering || (is_ordered(controller) && controller->config.may_be_quorum);
    if (!is_requeue_unsafe || prefetch_controller_is_window_full(controller))
        return 0;
    return observation->last_traffic_time + TRANSIT_TIMEOUT;
}

bool prefetch_controller_must_cancel_first(const struct prefetch_controller *controller)
{
    /* Another single active consumer would take over while the runs of this one are in progress. */
    return controller->has_redeliveries && !controller->is_ending &&
           !controller->config.is_single_active && !is_ordered(controller);
}

bool prefetch_controller_may_close(const struct prefetch_controller *controller, bool is_cancelling)
{
    if (controller->is_ending)
        return !is_cancelling;
    return !controller->config.auto_ack && !prefetch_controller_must_cancel_first(controller);
}

static struct prefetch_decision decide_stop(struct prefetch_controller *controller,
                                            const struct prefetch_observation *observation,
                                            usec now)
{
    if (controller->config.auto_ack) {
        enum prefetch_action action = controller->is_ending ? PREFETCH_KEEP : PREFETCH_CANCEL;
        controller->is_ending = true;
        return (struct prefetch_decision){.action = action, .deadline = NEVER};
    }
    if (observation->is_cancelling || !prefetch_controller_must_cancel_first(controller))
        return (struct prefetch_decision){.action = PREFETCH_KEEP, .deadline = NEVER};
    usec cancel_time = get_cancel_time(controller, observation);
    if (now < cancel_time)
        return (struct prefetch_decision){.action = PREFETCH_KEEP, .deadline = cancel_time};
    controller->is_ending = true;
    return (struct prefetch_decision){.action = PREFETCH_CANCEL, .deadline = now};
}

/* ---- Resizing ---- */

static bool may_resize(const struct prefetch_controller *controller,
                       const struct prefetch_observation *observation)
{
    return !controller->config.auto_ack && controller->config.is_replaceable &&
           !observation->snapshot->is_stopping && !observation->is_cancelling;
}

/* Returns when the wait of the first waiting message shows a slowdown, or NEVER if the window
 * cannot shrink. */
static usec get_slowdown_time(const struct prefetch_controller *controller,
                              const struct work_queue_snapshot *snapshot)
{
    if (!snapshot->waiting_count || controller->config.fixed_prefetch ||
        controller->prefetch <= get_min_window(controller))
        return NEVER;
    return snapshot->waiting_since + controller->config.execution->scheduler.batch_wait +
           SLOWDOWN_TIMEOUT;
}

bool prefetch_controller_has_slowdown(const struct prefetch_controller *controller,
                                      const struct prefetch_observation *observation, usec now)
{
    if (!may_resize(controller, observation))
        return false;
    usec slowdown_time = get_slowdown_time(controller, observation->snapshot);
    return slowdown_time != NEVER &&
           (now >= slowdown_time || observation->snapshot->held_bytes > MAX_HELD_BYTES);
}

static uint64_t get_retry_hold_count(const struct prefetch_observation *observation)
{
    return observation->snapshot->retry_hold_count + observation->held.cumulative_count;
}

/* Returns true if messages held for a retry or a copy keep new messages out of the window. */
static bool is_window_used_by_retries(const struct prefetch_controller *controller,
                                      const struct prefetch_observation *observation)
{
    const struct execution_config *execution = controller->config.execution;
    const struct work_queue_snapshot *snapshot = observation->snapshot;
    if (execution->order == ORDER_QUEUE && (snapshot->delayed_count || snapshot->blocked_count))
        return false;
    /* Other keys may follow the messages of a retried key, but the search for them is bounded. */
    if (is_ordered(controller) && snapshot->blocked_count >= PREFETCH_FULL_WINDOW)
        return false;
    uint64_t held_count = (uint64_t)snapshot->delayed_count + observation->held.count +
                          (snapshot->delayed_count ? snapshot->blocked_count : 0);
    if (held_count >= MAX_HELD_FOR_RETRY ||
        snapshot->held_bytes + observation->held.bytes >= PREFETCH_WINDOW_BYTES)
        return false;

    uint64_t held_in_window =
        MIN(held_count, get_retry_hold_count(observation) - controller->retry_hold_count);
    uint32_t half_window = (controller->prefetch + 1) / 2;
    if (held_in_window >= half_window && snapshot->waiting_count < half_window)
        return true;
    /* If `prefetch == batch_size`, one held message prevents every later batch from filling. */
    return held_in_window && snapshot->waiting_count && !snapshot->active_count &&
           snapshot->waiting_count < execution->scheduler.batch_size;
}

static bool should_fetch_probe(const struct prefetch_controller *controller,
                               const struct work_queue_snapshot *snapshot)
{
    return snapshot->needs_new_probe && controller->config.execution->order != ORDER_QUEUE &&
           snapshot->waiting_count < MAX_PROBE_CANDIDATES &&
           snapshot->blocked_count < PREFETCH_FULL_WINDOW &&
           snapshot->held_bytes < PREFETCH_WINDOW_BYTES;
}

/* Returns true if the difference from `prefetch` justifies a new consumer. */
static bool is_significant_change(const struct prefetch_controller *controller, uint32_t target)
{
    uint32_t current = controller->prefetch;
    if (target >= 2 * current || 4 * target <= current)
        return true;
    uint32_t max_window = prefetch_get_max_window(get_min_window(controller));
    return target > current && target == get_target_prefetch(controller, max_window);
}

static struct prefetch_decision decide_resize(struct prefetch_controller *controller,
                                              const struct prefetch_observation *observation,
                                              usec now)
{
    const struct work_queue_snapshot *snapshot = observation->snapshot;
    bool has_slowdown = prefetch_controller_has_slowdown(controller, observation, now);
    uint32_t target =
        snapshot->is_throttled ? 1 : get_target_prefetch(controller, observation->estimated_window);
    struct prefetch_decision decision = {
        .action = PREFETCH_KEEP,
        .deadline = has_slowdown ? NEVER : get_slowdown_time(controller, snapshot)};

    if (target < controller->prefetch && (has_slowdown || snapshot->is_throttled)) {
        usec cancel_time = get_cancel_time(controller, observation);
        if (now < cancel_time) {
            begin_fill(controller, now);
            decision.deadline = cancel_time;
        } else if (controller->config.is_stream) { /* a stream cannot requeue */
            decision.action = PREFETCH_REPLACE;
        } else {
            decision.action = PREFETCH_REPLACE_AND_REQUEUE;
        }
    } else if (!prefetch_controller_is_window_full(controller)) {
        if (is_significant_change(controller, target))
            begin_fill(controller, now);
    } else if (is_significant_change(controller, target) ||
               (snapshot->is_throttled ? should_fetch_probe(controller, snapshot)
                                       : is_window_used_by_retries(controller, observation))) {
        decision.action = PREFETCH_REPLACE;
    }

    if (decision.action != PREFETCH_KEEP) {
        set_prefetch(controller, target);
        controller->retry_hold_count = get_retry_hold_count(observation);
    }
    return decision;
}

struct prefetch_decision prefetch_controller_update(struct prefetch_controller *controller,
                                                    const struct prefetch_observation *observation,
                                                    usec now)
{
    if (observation->snapshot->is_stopping)
        return decide_stop(controller, observation, now);
    if (!may_resize(controller, observation))
        return (struct prefetch_decision){.action = PREFETCH_KEEP, .deadline = NEVER};

    usec previous_fill_deadline = controller->fill_deadline;
    struct prefetch_decision decision = decide_resize(controller, observation, now);
    /* The ack batcher must see the start or the end of a fill before the thread sleeps. */
    if (controller->fill_deadline != previous_fill_deadline)
        decision.deadline = now;
    return decision;
}

struct prefetch_decision
prefetch_controller_fetch_redelivered(struct prefetch_controller *controller,
                                      uint32_t buffered_count, bool is_cancelling, usec now)
{
    if (is_cancelling)
        return (struct prefetch_decision){.action = PREFETCH_KEEP, .deadline = NEVER};
    if (controller->unacked_count < controller->prefetch) {
        usec fetch_deadline = controller->last_fetch_time + REDELIVERY_TIMEOUT;
        if (now < fetch_deadline)
            return (struct prefetch_decision){.action = PREFETCH_KEEP, .deadline = fetch_deadline};
    } else if (controller->config.is_replaceable) {
        /* The step is small, since each message that is fetched beyond the redelivered ones is
         * itself redelivered after the next stop. */
        set_prefetch(controller, MIN(MAX(buffered_count / 3, 1), UINT16_MAX));
        return (struct prefetch_decision){.action = PREFETCH_REPLACE, .deadline = NEVER};
    }
    return (struct prefetch_decision){.action = PREFETCH_END_FETCH, .deadline = now};
}
