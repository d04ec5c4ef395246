#include "delivery_tracker.h"

#include <stdio.h>

#include "parked_format.h"
#include "parse.h"
#include "trace_context.h"

void delivery_tracker_init(struct delivery_tracker *tracker, struct consumer *consumer,
                           struct reconnector *reconnector)
{
    *tracker = (struct delivery_tracker){.consumer = consumer};
    parking_init(&tracker->parking, reconnector);
    refresher_init(&tracker->refresher, reconnector);
    reorder_buffer_init(&tracker->reorder_buffer);
    ack_window_init(&tracker->window);
    list_init(&tracker->to_admit);
    list_init(&tracker->to_acknowledge);
    list_init(&tracker->to_free);
}

void delivery_tracker_release(struct delivery_tracker *tracker)
{
    ack_window_clear(&tracker->window);
    parking_release(&tracker->parking);
    refresher_release(&tracker->refresher);
    delivery_tracker_flush_reordered(tracker);
    tasks_free(&tracker->to_admit);
    tasks_free(&tracker->to_acknowledge);
    tasks_free(&tracker->to_free);
    attempt_cache_release(&tracker->attempt_cache);
}

/* ---- Ack, nack and reject ---- */

static void acknowledge_delivery(struct delivery_tracker *tracker, struct delivery *delivery)
{
    consumer_count_delivery(tracker->consumer, delivery, -1);
    ack_window_finish(&tracker->window, &delivery->slot);
    list_append(&tracker->to_acknowledge, &delivery->task.job.link);
}

static void write_acks(struct delivery_tracker *tracker)
{
    struct connection *connection = tracker->consumer->connection;
    uint32_t ack_count = 0;
    for (struct ack ack; ack_window_next(&tracker->window, &ack); ack_count++)
        connection_write_method(
            connection, AMQP_BASIC_ACK_METHOD,
            &(amqp_basic_ack_t){.delivery_tag = ack.tag, .multiple = ack.multiple});
    if (ack_count > 1 && queue_may_be_quorum(&tracker->consumer->queue))
        connection_delay_close(connection);
    list_for_each (node, &tracker->to_acknowledge)
        list_append(task_from_link(node)->stored_id ? &tracker->to_admit : &tracker->to_free, node);
    list_init(&tracker->to_acknowledge);
    if (!tracker->consumer->connection->read_interval)
        tasks_free(&tracker->to_free);
}

static bool withdraw_delivery(struct delivery_tracker *tracker, struct delivery *delivery)
{
    consumer_count_delivery(tracker->consumer, delivery, -1);
    return ack_window_withdraw(&delivery->slot);
}

/* Since RabbitMQ 4.3 a nack does not count towards a delivery limit, as a reject does. */
static void requeue_delivery(struct delivery_tracker *tracker, struct delivery *delivery)
{
    if (withdraw_delivery(tracker, delivery))
        connection_write_method(
            tracker->consumer->connection, AMQP_BASIC_NACK_METHOD,
            &(amqp_basic_nack_t){.delivery_tag = delivery->slot.tag, .requeue = true});
    delivery_free(delivery);
}

static void reject_delivery(struct delivery_tracker *tracker, struct delivery *delivery)
{
    event_queue_log(tracker->consumer->work_queue->event_queue, WARREN_LOG_ERROR,
                    "rejected after attempt %u: %s%s", delivery->task.job.failure_count,
                    task_get_reason(&delivery->task),
                    message_format_label(&delivery->task.message).text);
    work_queue_add_counts(tracker->consumer->work_queue, (struct work_queue_counts){.rejected = 1});
    if (delivery->offset >= 0) { /* a stream cannot reject, so the message is skipped */
        acknowledge_delivery(tracker, delivery);
        return;
    }
    if (withdraw_delivery(tracker, delivery))
        connection_write_method(tracker->consumer->connection, AMQP_BASIC_REJECT_METHOD,
                                &(amqp_basic_reject_t){.delivery_tag = delivery->slot.tag});
    delivery_free(delivery);
}

/* ---- The delivery limit ---- */

static void hold_runs(struct delivery_tracker *tracker, struct delivery *delivery)
{
    delivery->holds_runs = true;
    tracker->cumulative_held_count++;
    if (tracker->holding_count++ == 0)
        work_queue_set_held(tracker->consumer->work_queue, true);
}

static bool park_with_reason(struct delivery_tracker *tracker, struct delivery *delivery,
                             const char *reason)
{
    task_set_reason(&delivery->task, reason);
    if (!parking_begin(&tracker->parking, delivery))
        return false;
    tracker->parking_count++;
    hold_runs(tracker, delivery);
    return true;
}

static bool park_without_running(struct delivery_tracker *tracker, struct delivery *delivery,
                                 const char *explanation, uint32_t earlier_deliveries)
{
    char reason[200];
    snprintf(reason, sizeof reason, "it was delivered %u times and never finished, %s",
             earlier_deliveries + 1, explanation);
    return park_with_reason(tracker, delivery, reason);
}

/* Takes ownership of a redelivered message, and returns true, if it must be copied before any run
 * starts: a run could crash the host. */
static bool copy_if_near_limit(struct delivery_tracker *tracker, struct delivery *delivery,
                               bool is_explained)
{
    const struct queue_info *queue = &tracker->consumer->queue;
    bool is_restored = consumer_is_restored_queue(delivery);
    if (queue->dead_letters && !is_restored)
        return false;
    static const char near_limit[] = "and the broker would soon delete it";
    uint32_t threshold =
        queue_get_parking_threshold(is_restored ? &consumer_restored_queue : queue);
    uint32_t earlier_count = delivery->earlier_deliveries;
    uint32_t unexplained_count = delivery->carried_deliveries + (is_explained ? 0 : earlier_count);
    if (unexplained_count >= threshold &&
        park_without_running(tracker, delivery, near_limit, unexplained_count))
        return true;
    if (earlier_count >= MIN(ASSUMED_DELIVERY_LIMIT, threshold)) {
        delivery->carried_deliveries = unexplained_count;
        if (refresher_begin(&tracker->refresher, delivery, clock_now())) {
            hold_runs(tracker, delivery);
            return true;
        }
    }
    return earlier_count >= threshold &&
           park_without_running(tracker, delivery, near_limit, earlier_count);
}

/* Returns a message that has not run to its queue. */
static void requeue_unstarted(struct delivery_tracker *tracker, struct delivery *delivery, usec now)
{
    struct job *job = &delivery->task.job;
    if (job->needs_refresh && !delivery_is_lost(delivery)) {
        if (refresher_begin(&tracker->refresher, delivery, now))
            return;
        if (!tracker->is_stopping) {
            job->requeue_disabled = true;
            list_append(&tracker->to_admit, &job->link);
            return;
        }
    }
    requeue_delivery(tracker, delivery);
}

/* ---- The consumer timeout ---- */

#define TIMEOUT_REASON                                                                             \
    "the run exceeded the broker's consumer timeout; raise that, or turn synchronous off"

static void charge_timeout(void *context, struct task *task, bool is_long)
{
    struct delivery_tracker *tracker = context;
    struct delivery *delivery = CONTAINER_OF(task, struct delivery, task);
    if (delivery->is_timed_out)
        return;
    if (!is_long) { /* its redelivery can arrive before the run ends */
        attempt_cache_store(&tracker->attempt_cache, delivery,
                            (struct delivery_history){.failure_count = task->job.failure_count,
                                                      .is_redelivery_explained = true});
        return;
    }
    delivery->is_timed_out = true;
    struct delivery_history history = {.failure_count = task->job.failure_count + 1,
                                       .is_timed_out = true};
    attempt_cache_store(&tracker->attempt_cache, delivery, history);
    event_queue_log(tracker->consumer->work_queue->event_queue, WARREN_LOG_WARNING,
                    "attempt %u of %u failed: " TIMEOUT_REASON "%s", history.failure_count,
                    tracker->consumer->config->execution.scheduler.attempts,
                    message_format_label(&task->message).text);
}

void delivery_tracker_charge_timeout(struct delivery_tracker *tracker, usec now)
{
    work_queue_visit_runs(tracker->consumer->work_queue, now, charge_timeout, tracker);
}

/* The channel of a timed-out message is closed, so only its redelivery can be parked or rejected.
 * Returns true if it has taken ownership of `delivery`. */
static bool settle_if_timed_out(struct delivery_tracker *tracker, struct delivery *delivery,
                                struct delivery_history history)
{
    const struct config *config = tracker->consumer->config;
    if (!history.is_timed_out || history.failure_count < config->execution.scheduler.attempts ||
        config->on_failure == FAILURE_KEEP)
        return false;
    if (config->on_failure == FAILURE_PARK)
        return park_with_reason(tracker, delivery, TIMEOUT_REASON);
    task_set_reason(&delivery->task, TIMEOUT_REASON);
    reject_delivery(tracker, delivery);
    return true;
}

/* ---- Arrivals ---- */

static void prepare_task(struct delivery_tracker *tracker, struct delivery *delivery)
{
    const struct config *config = tracker->consumer->config;
    struct task *task = &delivery->task;
    if (!parked_format_decode_restored(delivery, tracker->consumer->connection))
        task->decode_error = "it was restored in a form that this version cannot read";
    task->job.is_owned = !config->ack;
    task->must_store = !config->execution.synchronous && !task->decode_error;
}

/* Frees at least `bytes` of acknowledged deliveries. If a fast input freed each ack batch at once,
 * malloc would return the memory to the kernel, and each new message would cause page faults. */
static void free_acknowledged(struct delivery_tracker *tracker, uint64_t bytes)
{
    struct list *node;
    for (uint64_t freed = 0; freed < bytes && (node = list_pop(&tracker->to_free));) {
        freed += task_from_link(node)->size_bytes;
        task_free(task_from_link(node));
    }
}

void delivery_tracker_receive(struct delivery_tracker *tracker, struct delivery *delivery)
{
    struct consumer *consumer = tracker->consumer;
    struct task *task = &delivery->task;
    free_acknowledged(tracker, task->size_bytes);
    delivery_decode(delivery, &consumer->connection->pool);
    if (consumer->config->ack)
        ack_window_add(&tracker->window, &delivery->slot);
    consumer_count_delivery(consumer, delivery, 1);
    if (!consumer->stream || consumer_is_restored_queue(delivery)) {
        delivery->offset = -1;
    } else if (delivery->offset >= 0 && !stream_advance(consumer->stream, delivery->offset,
                                                        consumer->work_queue->event_queue)) {
        acknowledge_delivery(tracker, delivery);
        return;
    }
    prepare_task(tracker, delivery);
    /* Elsewhere the count can only be a header that the sender has set. */
    if (!queue_may_be_quorum(&consumer->queue) && !consumer_is_restored_queue(delivery))
        delivery->earlier_deliveries = 0;
    bool is_redelivered = delivery->earlier_deliveries > 0;
    prefetch_controller_record_arrival(&consumer->controller, is_redelivered,
                                       consumer->connection->last_read);
    if (!is_redelivered)
        delivery_tracker_flush_reordered(tracker);

    if (task->message.headers.count && parking_hold_if_removed(&tracker->parking, delivery)) {
        tracker->cumulative_held_count++;
        return;
    }
    struct delivery_history history = attempt_cache_take(&tracker->attempt_cache, delivery);
    task->job.failure_count = MAX(task->job.failure_count, history.failure_count);
    if (settle_if_timed_out(tracker, delivery, history))
        return;
    task->job.needs_refresh = is_redelivered && refresher_is_enabled(&tracker->refresher);
    /* Each requeue counts as a delivery, so requeues may use only a quarter of the threshold. */
    bool is_ordered = consumer->config->execution.order != ORDER_NONE;
    task->job.requeue_disabled =
        is_ordered ||
        delivery->earlier_deliveries >= queue_get_parking_threshold(&consumer->queue) / 4;
    if (is_redelivered && copy_if_near_limit(tracker, delivery, history.is_redelivery_explained))
        return;

    if (is_redelivered && is_ordered && !consumer->stream)
        reorder_buffer_add(&tracker->reorder_buffer, delivery);
    else if (!task->job.requeue_disabled && consumer_should_requeue(consumer, delivery))
        requeue_unstarted(tracker, delivery, clock_now());
    else
        list_append(&tracker->to_admit, &task->job.link);
}

void delivery_tracker_flush_reordered(struct delivery_tracker *tracker)
{
    if (tracker->reorder_buffer.count)
        reorder_buffer_flush(&tracker->reorder_buffer, &tracker->to_admit);
}

/* ---- Settled tasks ---- */

/* Frees a delivery whose connection is lost. Only a run in progress can have caused that loss. */
static void drop_lost_delivery(struct delivery_tracker *tracker, struct delivery *delivery)
{
    const struct job *job = &delivery->task.job;
    struct delivery_history history = {.failure_count = job->failure_count,
                                       .is_redelivery_explained =
                                           job->needs_refresh &&
                                           (!job->is_stale || job->verdict == WARREN_LATER)};
    if (!delivery->is_timed_out)
        attempt_cache_store(&tracker->attempt_cache, delivery, history);
    ack_window_withdraw(&delivery->slot);
    delivery_free(delivery);
}

static void keep_for_retry(struct delivery_tracker *tracker, struct delivery *delivery, usec now)
{
    const struct consumer *consumer = tracker->consumer;
    event_queue_log(consumer->work_queue->event_queue, WARREN_LOG_ERROR,
                    "attempt %u failed; the message is kept, and tried again in %s: %s%s",
                    delivery->task.job.failure_count,
                    format_duration(consumer->config->execution.scheduler.max_delay).text,
                    task_get_reason(&delivery->task),
                    message_format_label(&delivery->task.message).text);
    work_queue_retry_later(consumer->work_queue, &delivery->task, now);
}

static void handle_exhausted_retries(struct delivery_tracker *tracker, struct delivery *delivery,
                                     usec now)
{
    enum on_failure on_failure = tracker->consumer->config->on_failure;
    bool should_park = on_failure == FAILURE_PARK || delivery->task.decode_error;
    if (delivery_is_lost(delivery) || on_failure == FAILURE_REJECT) {
        work_queue_release_key(tracker->consumer->work_queue, &delivery->task, now);
        if (delivery_is_lost(delivery))
            drop_lost_delivery(tracker, delivery);
        else
            reject_delivery(tracker, delivery);
    } else if (should_park && parking_begin(&tracker->parking, delivery)) {
        tracker->parking_count++;
        tracker->cumulative_held_count++;
    } else {
        keep_for_retry(tracker, delivery, now);
    }
}

/* ---- Copies ---- */

/* Returns true if `delivery` was blocking runs, which implies that it has never run. */
static bool release_hold(struct delivery_tracker *tracker, struct delivery *delivery)
{
    bool held_runs = delivery->holds_runs;
    tracker->holding_count -= held_runs;
    delivery->holds_runs = false;
    return held_runs;
}

static void settle_parked(struct delivery_tracker *tracker, struct delivery *delivery,
                          bool is_parked, usec now)
{
    struct work_queue *work_queue = tracker->consumer->work_queue;
    bool has_not_run = release_hold(tracker, delivery);
    bool is_first = delivery->copy_purpose == COPY_TO_PARK;
    tracker->parking_count -= is_first;
    if (is_parked && is_first)
        work_queue_add_counts(work_queue, (struct work_queue_counts){
                                              .received = !delivery->task.is_counted, .parked = 1});
    if (is_parked || delivery_is_lost(delivery)) {
        work_queue_release_key(work_queue, &delivery->task, now);
        if (is_parked)
            acknowledge_delivery(tracker, delivery);
        else
            drop_lost_delivery(tracker, delivery);
    } else if (has_not_run) {
        list_append(&tracker->to_admit, &delivery->task.job.link);
    } else {
        keep_for_retry(tracker, delivery, now);
    }
}

static void settle_refreshed(struct delivery_tracker *tracker, struct delivery *delivery,
                             uint32_t outcome)
{
    bool is_at_limit = release_hold(tracker, delivery);
    if (outcome == WARREN_CONFIRMED) {
        acknowledge_delivery(tracker, delivery);
    } else if (delivery_is_lost(delivery)) {
        drop_lost_delivery(tracker, delivery);
    } else if (is_at_limit && outcome == WARREN_REFUSED &&
               park_without_running(tracker, delivery, "and its queue is too full to take it again",
                                    delivery->earlier_deliveries)) {
        return;
    } else if (tracker->is_stopping) {
        requeue_delivery(tracker, delivery);
    } else {
        delivery->task.job.requeue_disabled = true;
        list_append(&tracker->to_admit, &delivery->task.job.link);
    }
}

static void settle_copies(struct delivery_tracker *tracker, usec now)
{
    bool was_holding = tracker->holding_count > 0, is_parked;
    uint32_t outcome;
    struct delivery *delivery;
    while ((delivery = refresher_take_result(&tracker->refresher, &outcome, now)))
        settle_refreshed(tracker, delivery, outcome);
    while ((delivery = parking_take_result(&tracker->parking, &is_parked, now)))
        settle_parked(tracker, delivery, is_parked, now);
    if (was_holding && !tracker->holding_count)
        work_queue_set_held(tracker->consumer->work_queue, false);
}

uint32_t delivery_tracker_count_pending_copies(const struct delivery_tracker *tracker)
{
    return tracker->parking.copies.pending_count + tracker->refresher.copies.pending_count;
}

struct held_counts delivery_tracker_get_held_counts(const struct delivery_tracker *tracker)
{
    return (struct held_counts){.count = delivery_tracker_count_pending_copies(tracker) +
                                         tracker->parking.held_count,
                                .bytes = tracker->parking.held_bytes,
                                .cumulative_count = tracker->cumulative_held_count};
}

void delivery_tracker_prepare_close(struct delivery_tracker *tracker, usec now)
{
    if (!tracker->is_stopping)
        parking_update(&tracker->parking, true, now);
    tracker->is_stopping = true;
    work_queue_requeue_marked(tracker->consumer->work_queue, now);
}

void delivery_tracker_settle(struct delivery_tracker *tracker, struct list *settled, usec now)
{
    struct list *node;
    while ((node = list_pop(settled))) {
        struct delivery *delivery = delivery_from_link(node);
        switch (delivery->task.job.disposition) {
        case DISPOSITION_COMPLETED:
        case DISPOSITION_PERSISTED:
            acknowledge_delivery(tracker, delivery);
            break;
        case DISPOSITION_RETRIES_EXHAUSTED:
            handle_exhausted_retries(tracker, delivery, now);
            break;
        case DISPOSITION_REQUEUED:
            requeue_unstarted(tracker, delivery, now);
            break;
        case DISPOSITION_CONNECTION_LOST:
            drop_lost_delivery(tracker, delivery);
            break;
        }
    }
    settle_copies(tracker, now);
    write_acks(tracker);
    work_queue_admit(tracker->consumer->work_queue, &tracker->to_admit, now);
}

void delivery_tracker_disconnect(struct delivery_tracker *tracker, usec now)
{
    struct consumer *consumer = tracker->consumer;
    if (consumer->stream)
        stream_rewind(consumer->stream, &tracker->window);
    ack_window_clear(&tracker->window);
    parking_disconnect(&tracker->parking);
    delivery_tracker_flush_reordered(tracker);
    list_for_each (node, &tracker->to_admit)
        if (delivery_is_lost(delivery_from_link(node))) {
            list_remove(node);
            drop_lost_delivery(tracker, delivery_from_link(node));
        }
    work_queue_disconnect(consumer->work_queue, now);
}
