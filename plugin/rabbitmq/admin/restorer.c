#include "restorer.h"

#include "parked_format.h"

constexpr usec COUNT_INTERVAL = 5 * MILLISECOND;
/* Consumers that take nothing for this long are unlikely to do so during the next publish. */
constexpr usec CONSUMER_IDLE_TIME = 100 * MILLISECOND;
/* After this long, consumers are no longer expected to free capacity or to explain a count. */
constexpr usec CONSUMER_TIMEOUT = 2 * SECOND;
constexpr usec CLOSE_TIMEOUT = 2 * SECOND;

enum {
    MAX_SNAPSHOT_COUNT = 256,
    MAX_SNAPSHOT_BYTES = 16 << 20,
    SHORT_QUEUE_DEPTH = 64, /* such a queue is read whole, which keeps its order */
};

static const struct config *get_config(const struct restorer *restorer)
{
    return restorer->browser.reconnector->config;
}

/* ---- The snapshot ---- */

static void add_to_snapshot(struct restorer *restorer, struct delivery *delivery)
{
    delivery->slot.tag = 0;
    list_append(&restorer->snapshot, &delivery->task.job.link);
    restorer->snapshot_count++;
    restorer->snapshot_bytes += delivery->task.size_bytes;
}

/* The oldest `count` messages have left the queue: moves those that it has to `removed`. */
static void remove_from_snapshot(struct restorer *restorer, uint32_t count, struct list *removed)
{
    for (; count && restorer->snapshot_count; count--) {
        struct list *node = list_pop(&restorer->snapshot);
        restorer->snapshot_count--;
        restorer->snapshot_bytes -= task_from_link(node)->size_bytes;
        list_append(removed, node);
    }
}

static bool take_snapshot(struct restorer *restorer, uint32_t count, struct error *error)
{
    const struct queue_info *queue = &restorer->queue;
    bool is_ordered = get_config(restorer)->execution.order != ORDER_NONE;
    /* A consumer would take later messages while the oldest are being read. */
    if (restorer->is_snapshot_unavailable || queue->single_active ||
        (is_ordered && queue->consumers))
        return true;
    [[gnu::cleanup(tasks_free)]] struct list deliveries;
    list_init(&deliveries);
    struct browser browser = {.reconnector = restorer->browser.reconnector,
                              .connection = &restorer->connection,
                              .queue = *queue,
                              .request.place = WARREN_QUEUED,
                              .max_requeues = queue_get_max_requeues(queue, is_ordered),
                              .snapshot = &deliveries};
    browser_init(&browser);
    count = queue->messages <= SHORT_QUEUE_DEPTH ? queue->messages : MIN(count, queue->messages);
    bool is_read = browser_read_head(&browser, MIN(count, MAX_SNAPSHOT_COUNT), error);
    browser_release(&browser);
    restorer->is_snapshot_unavailable = !is_read || list_is_empty(&deliveries);
    if (!is_read)
        return connection_is_up(&restorer->connection);
    for (struct list *node; (node = list_pop(&deliveries));)
        add_to_snapshot(restorer, delivery_from_link(node));

    /* The requeue is complete only once it shows in the count. */
    struct queue_info counts = *queue;
    usec deadline = clock_now() + (queue->consumers ? CONSUMER_IDLE_TIME : CONSUMER_TIMEOUT);
    while (queue_update_counts(&restorer->connection, browser_get_deadline(&restorer->browser),
                               &counts, error)) {
        if (counts.messages >= queue->messages || clock_now() >= deadline)
            return true;
        if (!connection_run_until(&restorer->connection, clock_now() + COUNT_INTERVAL, error))
            break;
    }
    return false;
}

/* ---- The depth ---- */

/* Counts the queue after `added_count` confirmed publishes. Returns in `removed_count` how many
 * messages have left it since the last count, and moves those of the snapshot to `removed`. */
static bool update_depth(struct restorer *restorer, uint32_t added_count, uint32_t *removed_count,
                         struct list *removed, struct error *error)
{
    struct queue_info *queue = &restorer->queue;
    uint32_t expected_depth = queue->messages + added_count;
    if (!queue_update_counts(&restorer->connection, browser_get_deadline(&restorer->browser), queue,
                             error))
        return false;
    *removed_count = expected_depth - MIN(queue->messages, expected_depth);
    remove_from_snapshot(restorer, *removed_count, removed);
    if (*removed_count) {
        restorer->last_change = clock_now();
        restorer->is_growing = false;
    }
    restorer->safe_depth = MAX(restorer->safe_depth, queue->messages);
    return true;
}

static bool poll_depth(struct restorer *restorer, usec delay, struct error *error)
{
    [[gnu::cleanup(tasks_free)]] struct list consumed;
    list_init(&consumed);
    uint32_t consumed_count;
    return connection_run_until(&restorer->connection, clock_now() + delay, error) &&
           update_depth(restorer, 0, &consumed_count, &consumed, error);
}

/* Waits until some of `pending_count` messages may be published, and returns how many. */
static bool reserve_capacity(struct restorer *restorer, uint32_t pending_count, uint32_t *count,
                             struct error *error)
{
    const struct queue_info *queue = &restorer->queue;
    for (;;) {
        usec idle_time = queue->consumers ? clock_now() - restorer->last_change : NEVER;
        int64_t capacity = queue->max_length < 0 ? INT64_MAX : queue->max_length - queue->messages;
        *count = (uint32_t)MIN(MAX(capacity, 0), pending_count);
        if (!*count && idle_time >= CONSUMER_TIMEOUT)
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "%s is full: it has %u messages, and its x-max-length is %jd",
                             queue->name, queue->messages, (intmax_t)queue->max_length);
        if (*count && queue->messages < restorer->safe_depth) {
            *count = MIN(*count, restorer->safe_depth - queue->messages);
            return true;
        }
        if (*count && (restorer->is_growing || idle_time >= CONSUMER_IDLE_TIME))
            break;
        if (!poll_depth(restorer, COUNT_INTERVAL, error))
            return false;
    }
    if (!restorer->snapshot_count &&
        !(take_snapshot(restorer, *count, error) && poll_depth(restorer, 0, error)))
        return false;
    restorer->is_growing = true;
    *count = restorer->missing_count ? 1 : MIN(*count, MAX(restorer->snapshot_count, 1));
    return true;
}

/* ---- Overflow ---- */

/* Always fails, with what happened to the messages that were pushed out. */
static bool park_missing(struct restorer *restorer, struct error *error)
{
    struct browser *browser = &restorer->browser;
    for (struct list *node; (node = list_pop(&restorer->missing));) {
        struct delivery *delivery = delivery_from_link(node);
        browser->request.restored -= delivery->failure != nullptr;
        task_set_reason(&delivery->task, "a restore pushed it out of its queue, which was full");
        if (delivery->failure || parked_format_record_failure(delivery))
            browser_move(browser, delivery, COPY_TO_REPARK, browser->queue.name);
        else
            delivery_free(delivery);
    }
    if (!browser_wait_for_copies(browser, error))
        return false;
    uint32_t parked_count = 0;
    list_for_each (node, &browser->confirmed)
        parked_count++;
    tasks_free(&browser->confirmed);
    uint32_t lost_count = restorer->missing_count - parked_count;
    restorer->missing_count = 0;
    error_set(error, ERROR_PERMANENT, nullptr,
              "%s is full at %u messages, and drops its oldest; pushed out and parked: %u",
              restorer->queue.name, restorer->queue.messages, parked_count);
    if (lost_count)
        error_set(error, ERROR_PERMANENT, nullptr, "%s; pushed out and LOST: %u", error->text,
                  lost_count);
    return false;
}

/* Accounts for the confirmed copies of the last publish. */
static bool check_growth(struct restorer *restorer, struct error *error)
{
    struct browser *browser = &restorer->browser;
    const struct queue_info *queue = &restorer->queue;
    uint32_t previous_depth = queue->messages, added_count = 0, removed_count;
    for (struct list *node; (node = list_pop(&browser->confirmed));) {
        struct delivery *delivery = delivery_from_link(node);
        bool is_restored = delivery->copy_purpose == COPY_TO_RESTORE;
        if (is_restored && restorer->snapshot_count == previous_depth + added_count &&
            restorer->snapshot_count < MAX_SNAPSHOT_COUNT &&
            restorer->snapshot_bytes < MAX_SNAPSHOT_BYTES)
            add_to_snapshot(restorer, delivery);
        else
            delivery_free(delivery);
        added_count += is_restored;
    }
    browser->request.restored += added_count;
    if (queue->type == QUEUE_CLASSIC && queue->rejects_overflow)
        return true;

    [[gnu::cleanup(tasks_free)]] struct list removed;
    list_init(&removed);
    uint32_t previous_safe_depth = restorer->safe_depth;
    bool was_growth = previous_depth + added_count > previous_safe_depth;
    if (!update_depth(restorer, added_count, &removed_count, &removed, error))
        return false;
    if (queue->consumers && restorer->safe_depth > previous_safe_depth) {
        tasks_free(&restorer->missing);
        restorer->missing_count = 0;
    }
    if (!removed_count || (queue->consumers && !was_growth))
        return true;
    bool is_repeated = restorer->missing_count && queue->messages == previous_depth;
    list_splice(&restorer->missing, &removed);
    restorer->missing_count += removed_count;
    return (queue->consumers && !is_repeated) || park_missing(restorer, error);
}

/* ---- Restoring ---- */

static bool open_queue(struct restorer *restorer, struct error *error)
{
    struct browser *browser = &restorer->browser;
    const struct config *config = get_config(restorer);
    struct queue_config queue_config = {
        .name = config->restore_queue,
        .type = queue_type_is_replicated(config->queue.type) ? QUEUE_QUORUM : QUEUE_CLASSIC,
        .durable = true,
        .needs_exact_type = true};
    if (!reconnector_open_auxiliary_connection(browser->reconnector, &restorer->connection,
                                               error) ||
        !queue_find(&restorer->connection, &queue_config, false, browser_get_deadline(browser),
                    &restorer->queue, error))
        return false;
    if (!restorer->queue.existed)
        return error_set(error, ERROR_PERMANENT, nullptr, "there is no queue \"%s\"",
                         queue_config.name);
    restorer->is_open = true;
    restorer->safe_depth = 1;
    restorer->last_change = clock_now();
    return true;
}

static bool restore_batch(struct restorer *restorer, struct list *deliveries,
                          uint32_t *pending_count, struct error *error)
{
    struct browser *browser = &restorer->browser;
    const struct queue_info *queue = &restorer->queue;
    uint32_t count = *pending_count;
    /* On a classic queue this argument wins over any policy, and the broker refuses the excess. */
    if (!(queue->type == QUEUE_CLASSIC && queue->rejects_overflow) &&
        !reserve_capacity(restorer, *pending_count, &count, error))
        return false;
    uint64_t previous_outage_count = browser->outage_count;
    for (*pending_count -= count; count; count--) {
        struct delivery *delivery = delivery_from_link(list_pop(deliveries));
        if (browser->request.body.data)
            delivery->replacement_body = browser->request.body;
        browser_move(browser, delivery, COPY_TO_RESTORE, queue->name);
    }
    if (!browser_wait_for_copies(browser, error) || !check_growth(restorer, error))
        return false;
    browser_write_acks(browser);
    if (browser->outage_count == previous_outage_count)
        return true;
    *error = browser->unmoved_reason;
    return false;
}

static bool restore_deliveries(struct browser *browser, struct list *deliveries,
                               struct error *error)
{
    struct restorer *restorer = CONTAINER_OF(browser, struct restorer, browser);
    struct error *reason = &restorer->stop_reason;
    uint32_t pending_count = 0;
    list_for_each (node, deliveries)
        pending_count++;
    if (!restorer->is_stopped)
        restorer->is_stopped = !(restorer->is_open || open_queue(restorer, reason)) ||
                               !poll_depth(restorer, 0, reason);
    while (pending_count && !restorer->is_stopped)
        restorer->is_stopped = !restore_batch(restorer, deliveries, &pending_count, reason);

    for (struct list *node; (node = list_pop(deliveries));) {
        browser_record_unmoved(browser, reason->text);
        browser_keep(browser, delivery_from_link(node));
    }
    bool is_connected = browser_wait_for_copies(browser, error);
    tasks_free(&browser->confirmed);
    return is_connected;
}

void restorer_init(struct restorer *restorer)
{
    restorer->browser.restore = restore_deliveries;
    connection_init(&restorer->connection, &restorer->browser.reconnector->poller);
    list_init(&restorer->snapshot);
    list_init(&restorer->missing);
}

bool restorer_finish(struct restorer *restorer, struct error *error)
{
    if (restorer->is_stopped) {
        *error = restorer->stop_reason;
        return false;
    }
    /* Consumers that take nothing now did not take the missing messages either. */
    usec last_change = restorer->last_change;
    while (restorer->missing_count && restorer->queue.messages == restorer->safe_depth &&
           restorer->last_change == last_change) {
        if (clock_now() >= last_change + CONSUMER_TIMEOUT)
            return park_missing(restorer, error);
        if (!poll_depth(restorer, COUNT_INTERVAL, error))
            return false;
    }
    return true;
}

void restorer_release(struct restorer *restorer)
{
    connection_close(&restorer->connection, clock_now() + CLOSE_TIMEOUT);
    tasks_free(&restorer->snapshot);
    tasks_free(&restorer->missing);
    browser_release(&restorer->browser);
}
