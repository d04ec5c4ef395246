#include "consumer.h"

#include <stdio.h>
#include <string.h>

#include "broker_error.h"
#include "topology.h"

const struct queue_info consumer_restored_queue = {.type = QUEUE_QUORUM, .delivery_limit = -1};

/* A consumer's tag is a number: its generation, doubled, plus one for the restored queue. It is
 * padded, since RabbitMQ 3.10 requeues the messages of a channel's consumers in the order of their
 * tags. */
struct consumer_tag {
    char text[24];
};

static struct consumer_tag format_tag(uint32_t generation, uint32_t restored)
{
    struct consumer_tag tag;
    snprintf(tag.text, sizeof tag.text, "warren-%010u", 2 * generation + restored);
    return tag;
}

bool consumer_is_restored_queue(const struct delivery *delivery)
{
    return delivery->consumer % 2;
}

void consumer_count_delivery(struct consumer *consumer, const struct delivery *delivery, int change)
{
    if (delivery->consumer == 2 * consumer->generation && !ack_slot_is_void(&delivery->slot))
        prefetch_controller_add_unacked(&consumer->controller, change);
}

bool consumer_should_requeue(const struct consumer *consumer, const struct delivery *delivery)
{
    return delivery->consumer / 2 <= consumer->requeued_generation;
}

bool consumer_is_saturated(const struct consumer *consumer)
{
    return consumer->connection->reading_paused ||
           prefetch_controller_is_window_full(&consumer->controller);
}

bool consumer_may_close(const struct consumer *consumer)
{
    return prefetch_controller_may_close(&consumer->controller, consumer->pending_cancel_count > 0);
}

/* Only the first basic.consume requests a reply, so that a refusal fails consumer_start(). */
static void start_generation(struct consumer *consumer, bool is_first)
{
    const struct config *config = consumer->config;
    struct connection *connection = consumer->connection;
    consumer->generation++;
    struct consumer_tag tag = format_tag(consumer->generation, 0);
    prefetch_controller_begin_generation(&consumer->controller, clock_now());
    if (config->ack)
        connection_write_method(
            connection, AMQP_BASIC_QOS_METHOD,
            &(amqp_basic_qos_t){.prefetch_count = (uint16_t)consumer->controller.prefetch});

    amqp_table_entry_t argument = {
        .key = amqp_cstring_bytes("x-priority"),
        .value = {.kind = AMQP_FIELD_KIND_I32, .value.i32 = config->consumer_priority}};
    if (consumer->stream)
        argument = stream_get_consumer_argument(consumer->stream);
    amqp_basic_consume_t request = {
        .queue = amqp_cstring_bytes(topology_get_queue_name(config, &consumer->queue)),
        .consumer_tag = amqp_cstring_bytes(tag.text),
        .no_ack = !config->ack,
        .exclusive = config->exclusive,
        .nowait = !is_first,
        .arguments = {.num_entries = consumer->stream || config->has_consumer_priority,
                      .entries = &argument}};
    connection_write_method(connection, AMQP_BASIC_CONSUME_METHOD, &request);

    tag = format_tag(consumer->generation, 1);
    if (consumer->reads_restored)
        connection_write_method(
            connection, AMQP_BASIC_CONSUME_METHOD,
            &(amqp_basic_consume_t){.queue = amqp_cstring_bytes(config->restore_queue),
                                    .consumer_tag = amqp_cstring_bytes(tag.text),
                                    .nowait = true});
}

static void cancel_generation(struct consumer *consumer, uint32_t generation)
{
    for (uint32_t restored = 0; restored <= consumer->reads_restored; restored++) {
        struct consumer_tag tag = format_tag(generation, restored);
        connection_write_method(
            consumer->connection, AMQP_BASIC_CANCEL_METHOD,
            &(amqp_basic_cancel_t){.consumer_tag = amqp_cstring_bytes(tag.text)});
        consumer->pending_cancel_count++;
    }
}

/* A cancel would delete an auto-delete queue, if it left no consumer. */
static bool may_have_no_consumer(const struct queue_info *queue)
{
    return queue->type == QUEUE_QUORUM || queue->type == QUEUE_STREAM ||
           (queue->verified && !queue->auto_delete);
}

static bool can_be_replaced(const struct consumer *consumer)
{
    /* Another single active consumer would take over while this one still holds messages. */
    return !consumer->queue.single_active &&
           (may_have_no_consumer(&consumer->queue) || !consumer->config->exclusive);
}

bool consumer_start(struct consumer *consumer, usec deadline, struct error *error)
{
    struct connection *connection = consumer->connection;
    consumer->generation = consumer->pending_cancel_count = consumer->requeued_generation = 0;
    consumer->is_restart_pending = consumer->is_cancelled = false;
    struct prefetch_config config = {.execution = &consumer->config->execution,
                                     .fixed_prefetch = consumer->config->prefetch,
                                     .auto_ack = !consumer->config->ack,
                                     .is_stream = consumer->stream != nullptr,
                                     .may_be_quorum = queue_may_be_quorum(&consumer->queue),
                                     .is_single_active = consumer->queue.single_active,
                                     .is_replaceable = can_be_replaced(consumer)};
    prefetch_controller_start(&consumer->controller, &config);
    connection_open_channel(connection);
    start_generation(consumer, true);
    if (connection_wait_for_method(connection, AMQP_BASIC_CONSUME_OK_METHOD, deadline, error))
        return true;
    if (broker_error_is_exclusive_conflict(error))
        error_set(error, ERROR_TRANSIENT, nullptr,
                  "the queue \"%s\" is in use, and this consumer or the other one is exclusive",
                  consumer->queue.name);
    else if (error->kind == ERROR_PERMANENT)
        error_set(error, ERROR_PERMANENT, "login", "cannot consume: %s", error->text);
    return false;
}

bool consumer_handle_method(struct consumer *consumer, const amqp_method_t *method,
                            struct error *error)
{
    consumer->is_cancelled |= method->id == AMQP_BASIC_CANCEL_METHOD;
    if (method->id == AMQP_BASIC_CANCEL_METHOD)
        return error_set(error, ERROR_TRANSIENT, nullptr,
                         "the broker cancelled the consumer: the queue \"%s\" was deleted, or its "
                         "node is unavailable",
                         consumer->queue.name);
    if (method->id != AMQP_BASIC_CANCEL_OK_METHOD || !consumer->pending_cancel_count)
        return true;
    consumer->pending_cancel_count--;
    if (!consumer->pending_cancel_count && consumer->is_restart_pending) {
        consumer->is_restart_pending = false;
        start_generation(consumer, false);
    }
    return true;
}

/* Up to RabbitMQ 4.2 a consumer timeout closes the channel. Later versions send the same
 * basic.cancel as for a deleted queue. */
bool consumer_has_timed_out(struct consumer *consumer, struct error *error)
{
    struct connection *connection = consumer->connection;
    if (!consumer->is_cancelled || !connection_is_server_at_least(connection, 4, 3) ||
        !queue_may_be_quorum(&consumer->queue))
        return broker_error_is_consumer_timeout(error);
    struct error cause;
    struct queue_info queue = consumer->queue;
    usec deadline = clock_now() + consumer->config->broker.connect_timeout;
    /* A queue that is being deleted is still found for a moment, but empty. One that took a message
     * back has that, or another consumer. */
    bool exists = queue_update_counts(connection, deadline, &queue, &cause)
                      ? queue.messages || queue.consumers
                      : cause.code == AMQP_ACCESS_REFUSED;
    if (exists)
        error_set(error, ERROR_TRANSIENT, nullptr,
                  "the broker cancelled the consumer: a delivery exceeded its consumer timeout");
    return exists;
}

/* ---- Executing the prefetch controller's decisions ---- */

static void replace_consumer(struct consumer *consumer)
{
    uint32_t old_generation = consumer->generation;
    /* Two consumers at once can reorder messages, so they overlap only if the queue needs that. */
    consumer->is_restart_pending = may_have_no_consumer(&consumer->queue);
    if (!consumer->is_restart_pending)
        start_generation(consumer, false);
    cancel_generation(consumer, old_generation);
}

static void execute_action(struct consumer *consumer, enum prefetch_action action, usec now)
{
    switch (action) {
    case PREFETCH_KEEP:
    case PREFETCH_END_FETCH:
        break;
    case PREFETCH_REPLACE:
        replace_consumer(consumer);
        break;
    case PREFETCH_REPLACE_AND_REQUEUE:
        consumer->requeued_generation = consumer->generation;
        replace_consumer(consumer);
        work_queue_requeue_waiting(consumer->work_queue, now);
        break;
    case PREFETCH_CANCEL:
        cancel_generation(consumer, consumer->generation);
        break;
    }
}

struct prefetch_decision consumer_update_prefetch(struct consumer *consumer,
                                                  const struct work_queue_snapshot *snapshot,
                                                  struct held_counts held, usec now)
{
    struct prefetch_controller *controller = &consumer->controller;
    struct connection *connection = consumer->connection;
    connection->reading_paused = prefetch_controller_should_pause_reading(controller, snapshot);

    struct prefetch_observation observation = {
        .snapshot = snapshot,
        .held = held,
        .estimated_window = snapshot->window,
        .last_traffic_time = MAX(connection->last_read, connection->last_write),
        .is_cancelling = consumer->pending_cancel_count > 0};
    if (prefetch_controller_has_slowdown(controller, &observation, now))
        observation.estimated_window = work_queue_restart_estimator(consumer->work_queue, now);
    struct prefetch_decision decision = prefetch_controller_update(controller, &observation, now);
    execute_action(consumer, decision.action, now);
    return decision;
}

struct prefetch_decision consumer_fetch_redelivered(struct consumer *consumer,
                                                    uint32_t buffered_count, usec now)
{
    struct prefetch_decision decision = prefetch_controller_fetch_redelivered(
        &consumer->controller, buffered_count, consumer->pending_cancel_count > 0, now);
    execute_action(consumer, decision.action, now);
    return decision;
}
