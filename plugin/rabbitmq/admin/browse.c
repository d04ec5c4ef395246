/* The ABI's browse: finds the queue, checks that it is safe to read, and runs a browser on it. */
#include "admin.h"
#include "blocking_operation.h"
#include "connector.h"
#include "heartbeat_sender.h"
#include "parking_queue.h"
#include "parking_upgrade.h"
#include "restorer.h"
#include "stream.h"

struct browse_call {
    struct restorer restorer; /* holds the browser */
    struct blocking_operation operation;
    struct heartbeat_sender heartbeats;
    warren_browse *host_request;
};

static struct browse_call *get_call(struct browser *browser)
{
    return CONTAINER_OF(browser, struct browse_call, restorer.browser);
}

static void report_counts(struct browser *browser)
{
    abi_write(get_call(browser)->host_request, &browser->request, sizeof browser->request);
}

static bool should_fetch_messages(const struct browser *browser)
{
    return browser->request.limit && browser->request.visit;
}

static bool find_queue(struct browser *browser, const struct queue_config *queue_config,
                       usec deadline, struct error *error)
{
    struct queue_info *queue = &browser->queue;
    if (!queue_find(browser->connection, queue_config, false, deadline, queue, error))
        return false;
    /* For a hidden queue, this fails with the broker's reason. */
    return !queue->existed ||
           queue_update_counts(browser->connection, browser_get_deadline(browser), queue, error);
}

/* Sets `max_requeues`, or fails if a requeue could delete a message that cannot be republished. */
static bool set_max_requeues(struct browser *browser, struct error *error)
{
    const struct queue_info *queue = &browser->queue;
    bool is_parked = browser->request.place == WARREN_PARKED;
    bool is_ordered = !is_parked && browser->reconnector->config->execution.order != ORDER_NONE;
    browser->max_requeues = queue_get_max_requeues(queue, is_ordered);
    if (queue->type == QUEUE_QUORUM && queue->delivery_limit == 0)
        return error_set(
            error, ERROR_PERMANENT, nullptr,
            "cannot read %s: its delivery limit is 0, so a requeue would delete its messages",
            queue->name);
    if (!queue_may_be_quorum(queue) ||
        reconnector_check_publish(browser->reconnector, queue->name, error))
        return true;
    /* An outage or an alarm is no reason to risk a limit that a policy sets. A parking queue that
     * dead-letters is safe, since a listener parks again what exceeds the limit. */
    if (error->code != AMQP_ACCESS_REFUSED && !(is_parked && queue->dead_letters))
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "a read of %s counts towards a quorum queue's delivery limit, and a "
                         "message near that limit could not be republished now: %s",
                         queue->name, error->text);
    if (queue_may_delete(queue))
        return error_set(
            error, ERROR_PERMANENT, nullptr,
            "a read counts towards a quorum queue's delivery limit, and a message near that limit "
            "could not be republished (if %s is a classic queue, set queue-type): %s",
            queue->name, error->text);
    event_queue_log(
        browser->reconnector->event_queue, WARREN_LOG_WARNING,
        "cannot republish to %s, so this read counts towards a delivery limit if a policy "
        "sets one: %s",
        queue->name, error->text);
    browser->max_requeues = UINT32_MAX;
    return true;
}

/* ---- Queued messages ---- */

static bool browse_queued(struct browser *browser, usec deadline, struct error *error)
{
    const struct queue_config *queue_config = &browser->reconnector->config->queue;
    const struct queue_info *queue = &browser->queue;
    if (!find_queue(browser, queue_config, deadline, error))
        return false;
    if (!queue->existed)
        return error_set(error, ERROR_PERMANENT, "queue", "the queue \"%s\" does not exist",
                         queue_config->name);
    browser->request.depth = queue->messages;
    browser->request.consumers = queue->consumers;
    report_counts(browser);

    bool is_stream = queue->type == QUEUE_STREAM;
    if (!should_fetch_messages(browser) || !(queue->messages || is_stream))
        return true;
    if (is_stream && queue_config->type != QUEUE_STREAM)
        return error_set(error, ERROR_PERMANENT, "queue-type", "\"%s\" is a stream", queue->name);
    if (!set_max_requeues(browser, error))
        return false;
    if (!is_stream)
        return browser_read_head(browser, MIN(browser->request.limit, queue->messages), error);
    struct stream stream;
    return stream_init(&stream, browser->reconnector->config, error) &&
           browser_read_stream(browser, stream_get_consumer_argument(&stream), error);
}

/* ---- Parked messages ---- */

/* A misspelt name must not read as "no failed runs". */
static bool check_source_exists(struct browser *browser, struct error *error)
{
    const struct config *config = browser->reconnector->config;
    bool exists;
    if (!queue_exists(browser->connection, config->queue.name, browser_get_deadline(browser),
                      &exists, error))
        return connection_is_up(browser->connection);
    if (!exists)
        return error_set(error, ERROR_PERMANENT, "queue",
                         "neither the queue \"%s\" nor its parking queue \"%s\" exists",
                         config->queue.name, config->parking_queue);
    return true;
}

/* A quorum queue without a leader is reported as empty too, and at once. Only basic.get
 * distinguishes the two. That counts as a delivery, so it is for queues whose limit is out of
 * reach. */
static bool confirm_empty(struct browser *browser, struct error *error)
{
    struct connection *connection = browser->connection;
    struct queue_info *queue = &browser->queue;
    if (queue->messages || queue->type != QUEUE_QUORUM || queue_may_delete(queue))
        return true;
    connection_open_channel(connection);
    connection_write_method(connection, AMQP_BASIC_GET_METHOD,
                            &(amqp_basic_get_t){.queue = amqp_cstring_bytes(queue->name)});
    /* The close is answered after the get, and requeues whatever that has found. */
    if (!connection_close_channel(connection, browser_get_deadline(browser), error))
        return error_set(error, ERROR_PERMANENT, nullptr, "%s is not available: %s", queue->name,
                         error->text);
    return queue_update_counts(connection, browser_get_deadline(browser), queue, error) &&
           browser_wait_for_no_consumer(browser, error);
}

static bool browse_parked(struct browser *browser, usec deadline, struct error *error)
{
    const struct config *config = browser->reconnector->config;
    const struct queue_info *queue = &browser->queue;
    struct parking_queue_config queue_config;
    parking_queue_config_init(&queue_config, config, config->queue.type);
    if (!parking_upgrade_check_complete(browser->connection, config, deadline, error) ||
        !find_queue(browser, &queue_config.queue, browser_get_deadline(browser), error))
        return false;
    if (!queue->existed)
        return browser->request.flags & WARREN_BROWSE_MISSING_OK ||
               check_source_exists(browser, error);
    if (queue->auto_delete || queue->type == QUEUE_STREAM)
        return error_set(error, ERROR_PERMANENT, nullptr, "%s is not a parking queue", queue->name);

    struct queue_flag held = {.queue = queue->name, .suffix = HELD_FLAG_SUFFIX};
    if (!browser_wait_for_no_consumer(browser, error) || !confirm_empty(browser, error) ||
        !queue_flag_read(&held, browser->connection, browser_get_deadline(browser), error))
        return false;
    browser->request.depth = queue->messages;
    report_counts(browser);
    bool awaits_held = held.state == FLAG_SET;
    if (!should_fetch_messages(browser) || !(queue->messages || awaits_held))
        return true;
    if (awaits_held)
        event_queue_log(
            browser->reconnector->event_queue, WARREN_LOG_WARNING,
            "a policy removes messages from %s, and a listener keeps parking them again; "
            "exclude that queue from the policy",
            queue->name);
    return set_max_requeues(browser, error) &&
           browser_read_all(browser, awaits_held, report_counts, error) &&
           restorer_finish(&get_call(browser)->restorer, error);
}

static usec send_heartbeats(struct blocking_operation *operation)
{
    struct browse_call *call = CONTAINER_OF(operation, struct browse_call, operation);
    return heartbeat_sender_send_due(&call->heartbeats);
}

static bool browse_queue(struct blocking_operation *operation, usec deadline, struct error *error)
{
    struct browse_call *call = CONTAINER_OF(operation, struct browse_call, operation);
    struct browser *browser = &call->restorer.browser;
    call->heartbeats.main_connection = browser->connection;
    call->heartbeats.auxiliary_connection = &call->restorer.connection;
    if (!heartbeat_sender_start(&call->heartbeats))
        return error_set(error, ERROR_PERMANENT, nullptr, OUT_OF_RESOURCES);
    browser->connection_lock = &call->heartbeats.connection_lock;
    browser_init(browser);
    restorer_init(&call->restorer);
    operation->before_poll = send_heartbeats;
    bool is_complete = browser->request.place == WARREN_PARKED
                           ? browse_parked(browser, deadline, error)
                           : browse_queued(browser, deadline, error);
    if (!is_complete)
        browser_explain_interruption(browser, error);
    report_counts(browser);
    heartbeat_sender_stop(&call->heartbeats);
    restorer_release(&call->restorer);
    return is_complete;
}

uint32_t browse_messages(const warren_config *given, const warren_host *host, warren_browse *browse)
{
    struct browse_call call = {.operation.execute = browse_queue, .host_request = browse};
    struct config *config = &call.operation.config;
    struct browser *browser = &call.restorer.browser;
    warren_browse *request = &browser->request;
    browser->reconnector = &call.operation.reconnector;
    browser->connection = &call.operation.reconnector.connection;
    abi_read(request, sizeof *request, browse);
    request->depth = request->consumers = request->restored = request->discarded = 0;
    report_counts(browser);

    uint32_t status = blocking_operation_begin(&call.operation, given, host, "browse");
    if (status == WARREN_OK) {
        if (config->role != WARREN_INPUT ||
            (request->place != WARREN_QUEUED && request->place != WARREN_PARKED))
            status =
                host_log_error(&config->host, "browse needs the role WARREN_INPUT, and the place "
                                              "WARREN_QUEUED or WARREN_PARKED");
        else if (!config->queue.temporary)
            status = blocking_operation_run(&call.operation);
        else if (request->place == WARREN_QUEUED)
            status =
                host_log_error(&config->host, "a temporary queue is seen only by its listener");
    }
    blocking_operation_end(&call.operation);
    return status;
}
