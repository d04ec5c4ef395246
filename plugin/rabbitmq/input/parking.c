#include "parking.h"

#include "backoff.h"
#include "parked_format.h"
#include "parking_upgrade.h"
#include "trace_context.h"

constexpr usec CHECK_INTERVAL = 30 * SECOND;
constexpr usec FIRST_HOLD_TIME = 250 * MILLISECOND;
constexpr usec MAX_HOLD_TIME = 4 * SECOND;
/* Bounds the rate at which many messages cycle through the two queues. */
constexpr usec HOLD_TIME_PER_MESSAGE = 10 * MILLISECOND;
constexpr usec POLICY_WARNING_INTERVAL = 10 * MINUTE;

enum { SIDE_CHANNEL = 2 };

void parking_init(struct parking *parking, struct reconnector *reconnector)
{
    *parking = (struct parking){.reconnector = reconnector, .next_check = NEVER};
    copy_publisher_init(&parking->copies, reconnector, "parking", &parking->queue_config.queue);
    list_init(&parking->held);
}

void parking_release(struct parking *parking)
{
    parking_monitor_free(parking->monitor);
    copy_publisher_release(&parking->copies);
    tasks_free(&parking->held);
}

bool parking_prepare(struct parking *parking, const struct topology_context *topology,
                     const struct queue_info *source, struct error *error)
{
    const struct config *config = topology->config;
    parking->is_usable = config->parking_queue != nullptr;
    parking->next_check = parking->is_usable ? 0 : NEVER;
    if (parking->is_usable && !parking->copies.publisher && !parking->monitor)
        parking_queue_config_init(&parking->queue_config, config, source->type);
    /* A transient source must not leave an empty, durable parking queue behind. */
    parking->is_expected =
        parking_queue_is_expected(config, source) && !source->auto_delete && source->durable;
    if (!parking->is_expected)
        return true;
    struct queue_info info;
    if (!parking_queue_set_up(topology, source, &info, &parking->is_usable, error))
        return false;
    if (!parking->is_usable && !parking->has_warned)
        event_queue_log(parking->reconnector->event_queue, WARREN_LOG_WARNING, "%s", error->text);
    parking->has_warned = !parking->is_usable;
    parking->is_expected = parking->is_usable;
    /* A source with a dead-letter exchange may feed the parking queue through a binding, which a
     * new queue would lack. `warren declare` upgrades that one on request. */
    if (!parking->is_usable || source->dead_letters || parking->reconnector->loop.was_ready)
        return true;
    return parking_upgrade(parking->reconnector, &info, error);
}

/* ---- The monitor ---- */

static void start_monitor(struct parking *parking)
{
    if (!parking->monitor)
        parking->monitor = parking_monitor_start(parking->reconnector, &parking->queue_config.queue,
                                                 parking->is_expected, &parking->depth);
}

/* Another listener may park a message and exit. This declare also counts as use of a classic queue.
 */
static void request_depth(struct parking *parking)
{
    struct connection *connection = &parking->reconnector->connection;
    if (!connection->side_channel) {
        connection->side_channel = SIDE_CHANNEL;
        frames_put_method(&connection->out, SIDE_CHANNEL, AMQP_CHANNEL_OPEN_METHOD,
                          &(amqp_channel_open_t){amqp_cstring_bytes("")});
    }
    frames_put_method(
        &connection->out, SIDE_CHANNEL, AMQP_QUEUE_DECLARE_METHOD,
        &(amqp_queue_declare_t){.queue = amqp_cstring_bytes(parking->queue_config.queue.name),
                                .passive = true});
    parking->next_check = NEVER;
}

void parking_handle_side_method(struct parking *parking, const amqp_method_t *method)
{
    if (method->id == AMQP_QUEUE_DECLARE_OK_METHOD) {
        const amqp_queue_declare_ok_t *counts = method->decoded;
        if (counts->message_count || counts->consumer_count)
            start_monitor(parking);
        parking->next_check = clock_now() + CHECK_INTERVAL;
    } else if (method->id == AMQP_CHANNEL_CLOSE_METHOD) {
        const amqp_channel_close_t *close = method->decoded;
        if (close->reply_code == AMQP_NOT_FOUND && parking->is_expected)
            start_monitor(parking);
    }
}

/* ---- Parking ---- */

static void log_failure(struct parking *parking, const char *reason)
{
    event_queue_log(parking->reconnector->event_queue, WARREN_LOG_ERROR,
                    "cannot park a message in %s: %s", parking->queue_config.queue.name, reason);
}

static bool submit_copy(struct parking *parking, struct delivery *delivery,
                        enum copy_purpose purpose)
{
    struct error error;
    if (copy_publisher_submit(&parking->copies, delivery, purpose, parking->queue_config.queue.name,
                              &error))
        return true;
    log_failure(parking, error.text);
    return false;
}

bool parking_begin(struct parking *parking, struct delivery *delivery)
{
    if (!parking->is_usable)
        return false;
    if (!parked_format_record_failure(delivery)) {
        log_failure(parking, "out of memory");
        return false;
    }
    return submit_copy(parking, delivery, COPY_TO_PARK);
}

/* ---- Messages that a policy has removed ---- */

static void hold_delivery(struct parking *parking, struct delivery *delivery, usec now)
{
    if (!parking->held_count) {
        bool is_repeated = parking->release_time && now < parking->release_time + MINUTE;
        parking->hold_level = is_repeated ? parking->hold_level + 1 : 0;
        parking->release_time =
            now + get_backoff_delay(FIRST_HOLD_TIME, MAX_HOLD_TIME, parking->hold_level);
    }
    parking->release_time += parking->hold_level ? HOLD_TIME_PER_MESSAGE : 0;
    list_append(&parking->held, &delivery->task.job.link);
    parking->held_count++;
    parking->held_bytes += delivery->task.size_bytes;
    start_monitor(parking);
    if (parking->monitor)
        parking_monitor_record_held(parking->monitor, now);
}

bool parking_hold_if_removed(struct parking *parking, struct delivery *delivery)
{
    const char *queue = parking->reconnector->config->parking_queue;
    warren_bytes reason =
        queue ? parked_format_get_removal_reason(delivery, queue) : (warren_bytes){};
    if (!reason.data)
        return false;
    parked_format_decode_parked(delivery, &parking->reconnector->connection);
    if (!delivery->failure)
        return false;
    usec now = clock_now();
    if (now >= parking->next_policy_warning) {
        parking->next_policy_warning = now + POLICY_WARNING_INTERVAL;
        event_queue_log(
            parking->reconnector->event_queue, WARREN_LOG_WARNING,
            "a policy with %s removes messages from %s; they are parked again without "
            "running, but only while a listener runs, so exclude that queue from the policy",
            bytes_equal_string(reason, "expired")          ? "message-ttl"
            : bytes_equal_string(reason, "maxlen")         ? "max-length or max-length-bytes"
            : bytes_equal_string(reason, "delivery_limit") ? "delivery-limit"
                                                           : "an unknown rule",
            queue);
    }
    hold_delivery(parking, delivery, now);
    if (delivery->earlier_deliveries >= ASSUMED_DELIVERY_LIMIT)
        parking->release_time = now;
    return true;
}

static void take_held(struct parking *parking, struct list *deliveries)
{
    list_init(deliveries);
    list_splice(deliveries, &parking->held);
    parking->held_count = 0;
    parking->held_bytes = 0;
}

static void publish_held(struct parking *parking, usec now)
{
    struct list deliveries;
    take_held(parking, &deliveries);
    parking->release_time = now;
    for (struct list *node; (node = list_pop(&deliveries));)
        if (!submit_copy(parking, delivery_from_link(node), COPY_TO_REPARK))
            hold_delivery(parking, delivery_from_link(node), now);
}

usec parking_update(struct parking *parking, bool is_urgent, usec now)
{
    if (!parking->monitor && now >= parking->next_check)
        request_depth(parking);
    if (parking->held_count &&
        (is_urgent || now >= parking->release_time ||
         (parking->monitor && parking_monitor_take_reader(parking->monitor))))
        publish_held(parking, now);
    usec check_time = parking->monitor ? NEVER : parking->next_check;
    return parking->held_count ? MIN(parking->release_time, check_time) : check_time;
}

void parking_disconnect(struct parking *parking)
{
    if (!parking->reconnector->config->ack)
        return;
    struct list deliveries;
    take_held(parking, &deliveries);
    tasks_free(&deliveries);
}

struct delivery *parking_take_result(struct parking *parking, bool *is_parked, usec now)
{
    for (struct copy_result result; copy_publisher_take_result(&parking->copies, &result);) {
        struct delivery *delivery = result.delivery;
        const struct failure_info *failure = delivery->failure;
        bool is_first = delivery->copy_purpose == COPY_TO_PARK;
        *is_parked = result.outcome == WARREN_CONFIRMED;
        if (*is_parked)
            start_monitor(parking);
        if (*is_parked && is_first)
            event_queue_log(parking->reconnector->event_queue, WARREN_LOG_ERROR,
                            "parked in %s as %s, after %u attempt%s: %s%s",
                            parking->queue_config.queue.name, failure->id, failure->attempts,
                            failure->attempts == 1 ? "" : "s", failure->reason,
                            message_format_label(&delivery->task.message).text);
        else if (!*is_parked && (is_first || !parking->held_count))
            log_failure(parking, result.reason);
        if (*is_parked || is_first || delivery_is_lost(delivery))
            return delivery;
        hold_delivery(parking, delivery, now);
    }
    return nullptr;
}
