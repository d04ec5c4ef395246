#include "publisher.h"

#include <stdio.h>
#include <stdlib.h>

#include "broker_error.h"
#include "parse.h"
#include "permissions.h"
#include "rpc_tracker.h"
#include "send_queue.h"
#include "topology.h"
#include "value.h"

constexpr usec REDECLARE_INTERVAL = 500 * MILLISECOND;

enum { MAX_QUEUED_MESSAGES = MAX_PENDING_REQUESTS, MAX_QUEUED_BYTES = 32 << 20 };

struct publisher_options {
    const struct config *config;
    struct event_queue *event_queue;
    struct notifier *owner;
    const char *purpose;
    bool is_helper;
    const struct queue_config *queue; /* the queue that a helper declares; may be null */
    usec queue_recorded;              /* see connection.queues_recorded */
};

struct publisher {
    struct publisher_options options;
    usec timeout; /* for a confirm */
    pthread_t thread;
    struct send_queue send_queue;

    /* I/O thread only. */
    struct reconnector reconnector;
    struct confirm_tracker confirms;
    struct rpc_tracker *requests; /* null unless its publishes are requests */
    bool is_publishing, needs_redeclare, has_unconfirmed;
    bool is_unauthorized; /* a publish was refused for lack of permission, not for its content */
    usec declare_time;
    char timeout_reason[64];
};

/* ---- The thread ---- */

static const char *get_timeout_reason(const struct publisher *publisher)
{
    const struct reconnector *reconnector = &publisher->reconnector;
    if (*reconnector->connection.blocked)
        return reconnector->connection.blocked;
    if (connection_is_up(&reconnector->connection) &&
        clock_now() < reconnector->connection.queues_recorded)
        return "the queue is new, and the broker has not yet persisted it";
    return *reconnector->last_error.text ? reconnector->last_error.text : publisher->timeout_reason;
}

static void write_waiting_messages(struct publisher *publisher)
{
    struct connection *connection = &publisher->reconnector.connection;
    struct outgoing_message *message;
    if (!publisher->is_publishing || publisher->needs_redeclare || *connection->blocked)
        return;
    while (connection_has_capacity(connection) &&
           (message = confirm_tracker_take_next(&publisher->confirms)))
        if (message->header.size + FRAME_OVERHEAD > connection->frame_max)
            confirm_tracker_refuse(&publisher->confirms, message,
                                   "the headers and properties do not fit the broker's frames");
        else
            outgoing_message_write(message, &connection->out, connection->channel,
                                   connection->frame_max);
}

/* Returns the stop deadline, or NOT_STOPPING. */
static usec take_submitted(struct publisher *publisher)
{
    struct list submitted;
    list_init(&submitted);
    usec stop_deadline = send_queue_take(&publisher->send_queue, &submitted);
    if (publisher->requests)
        list_for_each (node, &submitted)
            rpc_tracker_add(publisher->requests, outgoing_message_from_link(node));
    list_splice(&publisher->confirms.waiting, &submitted);
    return stop_deadline;
}

/* Applies the timeouts. Afterwards `confirms.settled` has only messages with a final outcome.
 * Returns the next deadline. */
static usec expire_messages(struct publisher *publisher, usec now)
{
    usec confirm_deadline =
        confirm_tracker_expire(&publisher->confirms, now, get_timeout_reason(publisher));
    usec reply_deadline =
        publisher->requests
            ? rpc_tracker_settle(publisher->requests, &publisher->confirms.settled, now)
            : NEVER;
    return MIN(confirm_deadline, reply_deadline);
}

static usec before_poll(void *context, usec now)
{
    struct publisher *publisher = context;
    struct confirm_tracker *confirms = &publisher->confirms;
    usec stop_deadline = take_submitted(publisher);
    write_waiting_messages(publisher);
    usec deadline = expire_messages(publisher, now);

    /* While messages wait to be written, the socket or a deadline wakes this thread. */
    bool needs_wakeup = list_is_empty(&confirms->waiting);
    bool has_submitted =
        send_queue_settle(&publisher->send_queue, &confirms->settled, needs_wakeup);
    bool missed_wakeup = needs_wakeup && has_submitted;

    if (stop_deadline == NOT_STOPPING)
        return missed_wakeup ? now : deadline;
    publisher->has_unconfirmed = deadline != NEVER || missed_wakeup;
    if (!publisher->has_unconfirmed || now >= stop_deadline)
        return POLLER_CANCEL;
    return missed_wakeup ? now : MIN(deadline, stop_deadline);
}

static void report_state(struct publisher *publisher)
{
    struct reconnector *reconnector = &publisher->reconnector;
    if (*reconnector->connection.blocked)
        reconnector_report_state(reconnector, WARREN_BLOCKED, "%s",
                                 reconnector->connection.blocked);
    else
        reconnector_report_state(reconnector, WARREN_READY, "publishing to %s",
                                 reconnector->connection.peer);
}

/* Requests a redeclare on a new channel, which starts when no message is in flight. */
static void schedule_redeclare(struct publisher *publisher)
{
    bool awaits_replies =
        publisher->requests && publisher->requests->next - publisher->requests->first > 1;
    publisher->needs_redeclare |=
        !awaits_replies && clock_now() >= publisher->declare_time + REDECLARE_INTERVAL;
}

static bool handle_method(void *context, const amqp_method_t *method, struct error *)
{
    struct publisher *publisher = context;
    if (method->id == AMQP_BASIC_ACK_METHOD) {
        const amqp_basic_ack_t *ack = method->decoded;
        confirm_tracker_apply_confirm(&publisher->confirms, ack->delivery_tag, ack->multiple, true);
    } else if (method->id == AMQP_BASIC_NACK_METHOD) {
        const amqp_basic_nack_t *nack = method->decoded;
        confirm_tracker_apply_confirm(&publisher->confirms, nack->delivery_tag, nack->multiple,
                                      false);
        /* On RabbitMQ 3.10, the channel nacks everything after a quorum queue's leader fails. */
        schedule_redeclare(publisher);
    } else if (method->id == AMQP_CONNECTION_BLOCKED_METHOD ||
               method->id == AMQP_CONNECTION_UNBLOCKED_METHOD) {
        report_state(publisher);
    }
    return true;
}

static bool handle_message(void *context, struct delivery *delivery, struct error *)
{
    struct publisher *publisher = context;
    if (delivery->consumer) {
        delivery_decode(delivery, &publisher->reconnector.connection.pool);
        if (publisher->requests)
            rpc_tracker_take_reply(publisher->requests, delivery);
        else
            delivery_free(delivery);
        return true;
    }
    confirm_tracker_apply_return(&publisher->confirms,
                                 &(struct returned){.exchange = delivery->exchange,
                                                    .key = delivery->routing_key,
                                                    .properties = delivery->encoded,
                                                    .body = delivery->task.message.body});
    delivery_free(delivery);

    /* The declared queue may have been deleted. */
    const struct publisher_options *options = &publisher->options;
    if (options->is_helper ? options->queue != nullptr : options->config->queue.name != nullptr)
        schedule_redeclare(publisher);
    return true;
}

/* A helper publishes to a named exchange only if a message's reply-to names it. */
static bool has_foreign_exchange(struct publisher *publisher)
{
    if (publisher->options.is_helper)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list is circular */
        list_for_each (node, &publisher->confirms.in_flight)
            if (outgoing_message_from_link(node)->exchange.size)
                return true;
    return false;
}

/* Unless the key is the same for every message, a topic permission refuses only some of them. */
static bool is_authorization_failure(struct publisher *publisher, const struct error *error,
                                     warren_bytes key)
{
    if (error->code != AMQP_ACCESS_REFUSED || has_foreign_exchange(publisher))
        return false;
    const char *fixed_key =
        publisher->options.is_helper ? nullptr : config_get_fixed_key(publisher->options.config);
    return !broker_error_is_topic_denied(error) ||
           (fixed_key && bytes_equal_string(key, fixed_key));
}

/* Runs on a new connection, so with a reloaded credential. While the permission is denied,
 * messages fail immediately. */
static bool verify_authorization(struct publisher *publisher, usec deadline, struct error *error)
{
    const struct publisher_options *options = &publisher->options;
    const char *exchange = options->is_helper ? "" : options->config->exchange.name;
    const char *fixed_key = options->is_helper ? nullptr : config_get_fixed_key(options->config);
    const char *key = fixed_key ? fixed_key : "";
    struct connection *connection = &publisher->reconnector.connection;
    if (check_publish_permission(connection, exchange, key, deadline, error) ||
        (broker_error_is_topic_denied(error) && !fixed_key)) {
        publisher->is_unauthorized = false;
        return true;
    }
    if (error->code == AMQP_ACCESS_REFUSED)
        confirm_tracker_expire(&publisher->confirms, NEVER, error->text);
    return false;
}

static bool prepare_channel(struct publisher *publisher, usec deadline, struct error *error)
{
    const struct publisher_options *options = &publisher->options;
    struct connection *connection = &publisher->reconnector.connection;
    struct topology_context topology = {
        .connection = connection, .config = options->config, .create = true, .deadline = deadline};
    struct queue_info info;
    publisher->needs_redeclare = false;
    publisher->declare_time = clock_now();
    if (!connection_close_channel(connection, deadline, error))
        return false;
    if (options->is_helper ? options->queue && !queue_find(connection, options->queue, true,
                                                           deadline, &info, error)
                           : !topology_set_up(&topology, &info, error))
        return false;
    if (publisher->is_unauthorized && !verify_authorization(publisher, deadline, error))
        return false;
    amqp_basic_consume_t replies = {.queue = amqp_cstring_bytes(DIRECT_REPLY_TO),
                                    .consumer_tag = amqp_cstring_bytes("warren-1"),
                                    .no_ack = true};
    if (publisher->requests &&
        !connection_call(connection, AMQP_BASIC_CONSUME_METHOD, &replies, deadline, error))
        return false;
    return connection_call(connection, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){},
                           deadline, error) &&
           queue_wait_until_recorded(connection, error);
}

static bool publish_until_error(struct publisher *publisher, struct error *error)
{
    bool is_open = true;
    publisher->is_publishing = true;
    while (is_open && !(publisher->needs_redeclare && !publisher->confirms.in_flight_count))
        is_open = connection_poll(&publisher->reconnector.connection, NEVER, error);
    publisher->is_publishing = false;

    struct confirm_tracker *confirms = &publisher->confirms;
    struct outgoing_message *sole_message =
        confirms->in_flight_count == 1 ? outgoing_message_from_link(confirms->in_flight.next)
                                       : nullptr;
    publisher->is_unauthorized =
        !is_open && is_authorization_failure(publisher, error,
                                             sole_message ? sole_message->key : (warren_bytes){});
    if (publisher->is_unauthorized && sole_message)
        sole_message->written = sole_message->was_written_before;

    bool may_be_message_error = !is_open && error->code && error->code != AMQP_CONNECTION_FORCED &&
                                !publisher->is_unauthorized;
    confirm_tracker_interrupt(&publisher->confirms, may_be_message_error ? error->text : nullptr);
    if (publisher->requests)
        rpc_tracker_interrupt(publisher->requests);
    return is_open ||
           (may_be_message_error && connection_is_up(&publisher->reconnector.connection));
}

static bool serve(void *context, usec deadline, struct error *error)
{
    struct publisher *publisher = context;
    while (prepare_channel(publisher, deadline, error)) {
        reconnector_set_ready(&publisher->reconnector);
        report_state(publisher);
        if (!publish_until_error(publisher, error))
            break;
        deadline = clock_now() + publisher->options.config->broker.connect_timeout;
    }
    if (error->kind == ERROR_CANCELLED && publisher->has_unconfirmed) {
        error_set(&publisher->reconnector.last_error, ERROR_CANCELLED, nullptr, "%s",
                  *publisher->reconnector.connection.blocked
                      ? publisher->reconnector.connection.blocked
                      : "stopped before the broker had confirmed it");
        connection_abort(&publisher->reconnector.connection);
    }
    return false;
}

static void *run_thread(void *argument)
{
    struct publisher *publisher = argument;
    struct reconnector *reconnector = &publisher->reconnector;
    bool was_stopped = reconnector_run(reconnector);

    send_queue_stop(&publisher->send_queue, 0);
    take_submitted(publisher);
    expire_messages(publisher, NEVER);
    send_queue_settle(&publisher->send_queue, &publisher->confirms.settled, false);
    if (!publisher->options.is_helper)
        reconnect_loop_report_output_end(&reconnector->loop, was_stopped,
                                         publisher->has_unconfirmed);
    return nullptr;
}

/* ---- The owner ---- */

static size_t get_message_size(struct list *node)
{
    return outgoing_message_from_link(node)->size_bytes;
}

static void destroy_publisher(struct publisher *publisher)
{
    reconnector_release(&publisher->reconnector);
    send_queue_destroy(&publisher->send_queue);
    free(publisher->requests);
    free(publisher);
}

static struct publisher *start_publisher(const struct publisher_options *options)
{
    usec reply_timeout = options->is_helper ? 0 : options->config->reply_timeout;
    struct publisher *publisher = malloc(sizeof *publisher);
    if (!publisher)
        return nullptr;
    *publisher = (struct publisher){
        .options = *options,
        .timeout = reply_timeout ? reply_timeout : options->config->broker.confirm_timeout,
        .requests = reply_timeout ? calloc(1, sizeof *publisher->requests) : nullptr,
        .reconnector = {.config = options->config,
                        .event_queue = options->event_queue,
                        .purpose = options->purpose,
                        .helper = options->is_helper,
                        .one_shot = !options->is_helper && options->config->flags & WARREN_ONE_SHOT,
                        .serve = serve},
    };
    struct send_queue_config queue_config = {
        .owner = options->owner,
        .io_thread = &publisher->reconnector.poller.notifier,
        .get_item_size = get_message_size,
        .max_items = MAX_QUEUED_MESSAGES,
        .max_bytes = MAX_QUEUED_BYTES,
    };
    send_queue_init(&publisher->send_queue, &queue_config);
    confirm_tracker_init(&publisher->confirms);
    snprintf(publisher->timeout_reason, sizeof publisher->timeout_reason,
             "no confirm came within %s", format_duration(publisher->timeout).text);
    if (publisher->requests) {
        publisher->requests->nonce = options->config->correlation_nonce;
        publisher->requests->timeout = reply_timeout;
    }

    bool is_initialized = reconnector_init(&publisher->reconnector, before_poll, publisher);
    publisher->reconnector.connection.queues_recorded = options->queue_recorded;
    publisher->reconnector.connection.handler = (struct connection_handler){
        .method = handle_method, .message = handle_message, .context = publisher};
    if (is_initialized && (publisher->requests || !reply_timeout) &&
        thread_start(&publisher->thread, run_thread, publisher))
        return publisher;
    destroy_publisher(publisher);
    return nullptr;
}

struct publisher *publisher_start(const struct config *config, struct event_queue *event_queue)
{
    return start_publisher(&(struct publisher_options){.config = config,
                                                       .event_queue = event_queue,
                                                       .owner = &event_queue->notifier,
                                                       .purpose = "output"});
}

struct publisher *publisher_start_helper(struct reconnector *owner, const char *purpose,
                                         const struct queue_config *queue)
{
    return start_publisher(&(struct publisher_options){
        .config = owner->config,
        .event_queue = owner->event_queue,
        .owner = &owner->poller.notifier,
        .purpose = purpose,
        .is_helper = true,
        .queue = queue,
        .queue_recorded = queue ? owner->connection.queues_recorded : 0});
}

void publisher_stop(struct publisher *publisher, usec deadline)
{
    send_queue_stop(&publisher->send_queue, deadline);
}

void publisher_free(struct publisher *publisher, struct list *settled)
{
    publisher_stop(publisher, 0);
    poller_abort(&publisher->reconnector.poller);
    pthread_join(publisher->thread, nullptr);
    publisher_collect(publisher, settled);
    destroy_publisher(publisher);
}

void publisher_discard(struct publisher *publisher)
{
    struct list settled;
    list_init(&settled);
    if (publisher)
        publisher_free(publisher, &settled);
    outgoing_messages_free(&settled);
}

bool publisher_is_full(const struct publisher *publisher)
{
    return send_queue_is_full(&publisher->send_queue);
}

bool publisher_is_idle(const struct publisher *publisher)
{
    return send_queue_is_empty(&publisher->send_queue);
}

void publisher_submit(struct publisher *publisher, struct outgoing_message *message)
{
    message->deadline = clock_now() + publisher->timeout;
    if (!message->outcome) {
        if (send_queue_submit(&publisher->send_queue, &message->link))
            return;
        outgoing_message_set_outcome(message, WARREN_NOT_SENT, "the output has stopped");
    }
    send_queue_submit_settled(&publisher->send_queue, &message->link);
}

void publisher_collect(struct publisher *publisher, struct list *settled)
{
    send_queue_collect(&publisher->send_queue, settled);
}
