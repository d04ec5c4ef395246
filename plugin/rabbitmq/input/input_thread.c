#include "input_thread.h"

#include "connector.h"
#include "policy.h"
#include "stream_probe.h"

/* How long a stop waits for copies whose only purpose is to avoid a delivery limit. */
constexpr usec CLOSING_COPY_TIMEOUT = 5 * SECOND;
constexpr usec OLD_CONSUMER_POLL_INTERVAL = 100 * MILLISECOND;

/* ---- Before each poll ---- */

/* Sends the replies and acks that are due, admits the arrivals, and updates `snapshot`. Returns
 * when to call again. */
static usec settle_deliveries(struct input_thread *thread, struct work_queue_snapshot *snapshot,
                              usec now)
{
    reply_publisher_collect(&thread->reply_publisher);
    work_queue_get_snapshot(&thread->work_queue, snapshot);
    if (snapshot->has_replies)
        reply_publisher_send(&thread->reply_publisher);

    struct prefetch_controller *controller = &thread->consumer.controller;
    usec fill_deadline = prefetch_controller_update_fill(controller, snapshot->is_stopping, now);
    struct ack_observation observation = {
        .window = thread->config->ack ? controller->prefetch : PREFETCH_FULL_WINDOW,
        .settled_count = snapshot->settled_count,
        .fill_deadline = fill_deadline,
        .awaits_cancel = snapshot->is_stopping && thread->is_consuming &&
                         prefetch_controller_must_cancel_first(controller),
        .is_stopping = snapshot->is_stopping};
    struct list settled;
    list_init(&settled);
    if (ack_batcher_should_flush(&thread->ack_batcher, &observation, now)) {
        uint64_t bytes = work_queue_collect(&thread->work_queue, &settled,
                                            ack_batcher_get_batch_size(&observation));
        struct ack_flush flush = {.is_empty = list_is_empty(&settled), .bytes = bytes};
        thread->reconnector.connection.read_interval =
            ack_batcher_record_flush(&thread->ack_batcher, &observation, flush, now);
    }
    delivery_tracker_settle(&thread->tracker, &settled, now);
    work_queue_get_snapshot(&thread->work_queue, snapshot);
    return ack_batcher_get_deadline(&thread->ack_batcher, &observation);
}

static struct prefetch_decision
update_prefetch(struct input_thread *thread, const struct work_queue_snapshot *snapshot, usec now)
{
    struct delivery_tracker *tracker = &thread->tracker;
    const struct reorder_buffer *redelivered = &tracker->reorder_buffer;
    if (!redelivered->count || snapshot->is_stopping)
        return consumer_update_prefetch(&thread->consumer, snapshot,
                                        delivery_tracker_get_held_counts(tracker), now);

    struct prefetch_decision decision = {.action = PREFETCH_END_FETCH, .deadline = now};
    if (!reorder_buffer_is_full(redelivered))
        decision = consumer_fetch_redelivered(&thread->consumer, redelivered->count, now);
    if (decision.action == PREFETCH_END_FETCH)
        delivery_tracker_flush_reordered(tracker);
    return decision;
}

/* Does the periodic work of a running consumer, and returns when to call again. */
static usec update_consumer(struct input_thread *thread, struct work_queue_snapshot *snapshot,
                            usec now)
{
    usec ack_deadline = settle_deliveries(thread, snapshot, now);
    usec parking_deadline =
        snapshot->is_stopping ? NEVER : parking_update(&thread->tracker.parking, false, now);
    usec report_deadline = activity_reporter_update(&thread->activity_reporter, snapshot, now);
    struct prefetch_decision decision = update_prefetch(thread, snapshot, now);
    /* The requeues must precede the next basic.consume, or later messages would overtake them. */
    if (decision.action == PREFETCH_REPLACE_AND_REQUEUE) {
        ack_batcher_expire_delay(&thread->ack_batcher, now);
        ack_deadline = settle_deliveries(thread, snapshot, now);
    }
    return MIN(MIN(ack_deadline, parking_deadline), MIN(report_deadline, decision.deadline));
}

/* For a drained input. Returns when to call again, or POLLER_CANCEL once it may close. */
static usec prepare_close(struct input_thread *thread, struct work_queue_snapshot *snapshot,
                          usec now)
{
    struct delivery_tracker *tracker = &thread->tracker;
    if (!thread->is_consuming)
        return tracker->parking_count ? NEVER : POLLER_CANCEL;
    if (!consumer_may_close(&thread->consumer))
        return NEVER;
    if (!thread->close_deadline)
        thread->close_deadline = now + CLOSING_COPY_TIMEOUT;
    delivery_tracker_prepare_close(tracker, now);
    settle_deliveries(thread, snapshot, now);
    if (tracker->parking_count)
        return NEVER;
    if (delivery_tracker_count_pending_copies(tracker) && now < thread->close_deadline)
        return thread->close_deadline;
    return POLLER_CANCEL;
}

static usec before_poll(void *context, usec now)
{
    struct input_thread *thread = context;
    struct work_queue_snapshot snapshot;
    usec deadline = thread->is_consuming ? update_consumer(thread, &snapshot, now)
                                         : settle_deliveries(thread, &snapshot, now);
    deadline = MIN(deadline, snapshot.stop_deadline);
    if (thread->consumer.stream) {
        usec post_time = stream_post_position(&thread->stream, &thread->tracker.window,
                                              &thread->work_queue, now);
        deadline = MIN(deadline, post_time);
    }

    usec close_time = now >= snapshot.stop_deadline ? POLLER_CANCEL
                      : snapshot.is_drained         ? prepare_close(thread, &snapshot, now)
                                                    : NEVER;
    /* After prepare_close(), which can settle the last parked copy. */
    thread->unfinished_count = snapshot.active_count + thread->tracker.parking_count;
    if (!thread->config->ack)
        thread->unfinished_count +=
            snapshot.waiting_count + snapshot.blocked_count + snapshot.delayed_count;
    return MIN(deadline, close_time);
}

/* ---- The connection ---- */

static void handle_side_method(void *context, const amqp_method_t *method)
{
    parking_handle_side_method(&((struct input_thread *)context)->tracker.parking, method);
}

static bool handle_method(void *context, const amqp_method_t *method, struct error *error)
{
    return consumer_handle_method(&((struct input_thread *)context)->consumer, method, error);
}

static bool handle_message(void *context, struct delivery *delivery, struct error *)
{
    delivery_tracker_receive(&((struct input_thread *)context)->tracker, delivery);
    return true;
}

/* The broker may notice a lost connection later than we do. Until then the old consumer holds the
 * earliest messages, and a new one would get later ones first. */
static bool wait_for_old_consumer(struct input_thread *thread, struct error *error)
{
    const struct config *config = thread->config;
    struct connection *connection = &thread->reconnector.connection;
    struct queue_info *queue = &thread->consumer.queue;
    if (!thread->reconnector.loop.was_ready)
        thread->was_only_consumer = !queue->consumers;
    if (config->execution.order == ORDER_NONE || !thread->was_only_consumer ||
        queue->single_active || queue->type == QUEUE_STREAM)
        return true;
    for (usec deadline = clock_now() + 2 * connection->heartbeat; queue->consumers;) {
        thread->was_only_consumer = clock_now() < deadline;
        if (!thread->was_only_consumer)
            break;
        if (!connection_run_until(connection, clock_now() + OLD_CONSUMER_POLL_INTERVAL, error) ||
            !queue_update_counts(connection, clock_now() + config->broker.connect_timeout, queue,
                                 error))
            return false;
    }
    return true;
}

static bool set_up_consumer(struct input_thread *thread, usec deadline, struct error *error)
{
    struct config *config = thread->config;
    struct consumer *consumer = &thread->consumer;
    struct parking *parking = &thread->tracker.parking;
    struct topology_context topology = {
        .connection = consumer->connection, .config = config, .create = true, .deadline = deadline};
    if (!topology_set_up(&topology, &consumer->queue, error) ||
        !obsolete_bindings_remove(&thread->obsolete_bindings, &topology,
                                  thread->reconnector.event_queue, error) ||
        !policy_apply_delivery_limit(&thread->reconnector, &consumer->queue, error))
        return false;
    topology.deadline = clock_now() + config->broker.connect_timeout;
    if (!parking_prepare(parking, &topology, &consumer->queue, error))
        return false;
    /* If it is ever deleted, it must not quietly come back unreplicated. */
    if (consumer->queue.type == QUEUE_QUORUM)
        config->queue.type = QUEUE_QUORUM;
    consumer->reads_restored = consumer->stream && parking->is_usable &&
                               parking_queue_is_expected(config, &consumer->queue);
    /* A new parking queue need hold up only the parking's publisher, if that has yet to start. */
    bool must_wait = consumer->queue.created || parking->copies.publisher;
    if ((must_wait && !queue_wait_until_recorded(consumer->connection, error)) ||
        !wait_for_old_consumer(thread, error))
        return false;
    if (consumer->stream &&
        !stream_probe_end(consumer->stream, consumer->connection, &consumer->queue,
                          thread->reconnector.event_queue, config->broker.connect_timeout, error))
        return false;
    return consumer_start(consumer, clock_now() + config->broker.connect_timeout, error);
}

static bool serve_connection(void *context, usec deadline, struct error *error)
{
    struct input_thread *thread = context;
    thread->is_consuming = set_up_consumer(thread, deadline, error);
    if (thread->is_consuming) {
        reconnector_set_ready(&thread->reconnector);
        activity_reporter_start(&thread->activity_reporter, &thread->reconnector, &thread->tracker);
        while (connection_poll(&thread->reconnector.connection, NEVER, error))
            continue;
        thread->is_consuming = false;
        if (consumer_has_timed_out(&thread->consumer, error))
            delivery_tracker_charge_timeout(&thread->tracker, clock_now());
    }
    delivery_tracker_disconnect(&thread->tracker, clock_now());
    return false;
}

static void *run_thread(void *argument)
{
    struct input_thread *thread = argument;
    struct reconnector *reconnector = &thread->reconnector;
    bool is_stopped = reconnector_run(reconnector);
    work_queue_stop(&thread->work_queue, 0);
    if (thread->consumer.stream)
        stream_post_position(&thread->stream, &thread->tracker.window, &thread->work_queue, NEVER);

    if (!is_stopped)
        reconnector_report_state(reconnector, WARREN_BROKEN, "%s", reconnector->last_error.text);
    else if (thread->unfinished_count)
        reconnector_report_state(
            reconnector, WARREN_BROKEN, "stopped with unfinished messages: %u; %s",
            thread->unfinished_count,
            thread->config->ack ? "they will run again" : "without ack, they are lost");
    else
        reconnector_report_state(reconnector, WARREN_STOPPED, "stopped");
    return nullptr;
}

/* ---- Lifetime ---- */

bool input_thread_init(struct input_thread *thread, struct config *config,
                       struct event_queue *event_queue)
{
    struct reconnector *reconnector = &thread->reconnector;
    struct work_queue *work_queue = &thread->work_queue;
    thread->config = config;
    *reconnector = (struct reconnector){.config = config,
                                        .event_queue = event_queue,
                                        .purpose = "input",
                                        .one_shot = config->flags & WARREN_ONE_SHOT,
                                        .serve = serve_connection};
    bool is_allocated = reconnector_init(reconnector, before_poll, thread);
    is_allocated &= work_queue_init(work_queue, &config->execution, !config->ack, event_queue,
                                    &reconnector->poller.notifier);
    reconnector->connection.handler =
        (struct connection_handler){.method = handle_method,
                                    .message = handle_message,
                                    .context = thread,
                                    .side_method = handle_side_method};
    thread->consumer = (struct consumer){
        .config = config, .connection = &reconnector->connection, .work_queue = work_queue};
    thread->reply_publisher =
        (struct reply_publisher){.reconnector = reconnector, .work_queue = work_queue};
    ack_batcher_init(&thread->ack_batcher, config->execution.synchronous);
    delivery_tracker_init(&thread->tracker, &thread->consumer, reconnector);
    return is_allocated;
}

uint32_t input_thread_start(struct input_thread *thread)
{
    const struct config *config = thread->config;
    if (!obsolete_bindings_load(&thread->obsolete_bindings, config))
        return host_log_error(&config->host, OUT_OF_RESOURCES);
    if (config->queue.type == QUEUE_STREAM) {
        struct error error;
        if (!stream_init(&thread->stream, config, &error))
            return host_log_error(&config->host, error_get_full_text(&error));
        thread->consumer.stream = &thread->stream;
    }
    if (!thread_start(&thread->id, run_thread, thread))
        return host_log_error(&config->host, OUT_OF_RESOURCES);
    return WARREN_OK;
}

void input_thread_join(struct input_thread *thread)
{
    poller_abort(&thread->reconnector.poller);
    pthread_join(thread->id, nullptr);
}

void input_thread_release(struct input_thread *thread)
{
    obsolete_bindings_release(&thread->obsolete_bindings);
    reply_publisher_release(&thread->reply_publisher);
    delivery_tracker_release(&thread->tracker);
    work_queue_release(&thread->work_queue);
    reconnector_release(&thread->reconnector);
}
