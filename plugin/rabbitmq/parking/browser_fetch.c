/* Gets the messages for a browser, in the way that each kind of queue allows. */
#include <inttypes.h>
#include <stdio.h>

#include "browser.h"

/* After this long without a message, the broker is asked whether any are left. */
constexpr usec IDLE_TIMEOUT = 500 * MILLISECOND;
constexpr usec CONSUMER_POLL_INTERVAL = 50 * MILLISECOND;
/* A listener polls for a consumer several times within this, before it publishes what it holds. */
constexpr usec HELD_IDLE_TIMEOUT = 1500 * MILLISECOND;
constexpr usec HELD_TIMEOUT = 15 * SECOND;

#define LOCK_TAG "lock"

enum {
    WINDOW = 2000,
    MAX_FETCHED_BYTES = 16 << 20,
    /* A quorum queue requeues the gets of a channel in the order of their delivery tags as text. */
    GETS_PER_CHANNEL = 9,
};

static bool handle_method(void *context, const amqp_method_t *method, struct error *error)
{
    struct browser *browser = context;
    browser->is_empty |= method->id == AMQP_BASIC_GET_EMPTY_METHOD;
    if (method->id == AMQP_BASIC_CANCEL_METHOD)
        return error_set(error, ERROR_PERMANENT, nullptr, "%s was deleted", browser->queue.name);
    return true;
}

static bool handle_message(void *context, struct delivery *delivery, struct error *)
{
    struct browser *browser = context;
    list_append(&browser->fetched, &delivery->task.job.link);
    browser->fetched_bytes += delivery->task.size_bytes;
    browser->arrived_count++;
    browser->kept_count += delivery->channel == browser->connection->channel;
    browser->last_arrival = clock_now();
    return true;
}

static void set_handler(struct browser *browser)
{
    browser->connection->handler = (struct connection_handler){
        .method = handle_method, .message = handle_message, .context = browser};
}

static bool poll_and_process(struct browser *browser, usec deadline, struct error *error)
{
    return connection_poll(browser->connection, deadline, error) &&
           (browser->fetched_bytes < MAX_FETCHED_BYTES || browser_process(browser, error));
}

static void write_consume(struct browser *browser, const char *tag, uint16_t prefetch,
                          amqp_table_t arguments)
{
    struct connection *connection = browser->connection;
    connection_open_channel(connection);
    connection_write_method(connection, AMQP_BASIC_QOS_METHOD,
                            &(amqp_basic_qos_t){.prefetch_count = prefetch});
    connection_write_method(
        connection, AMQP_BASIC_CONSUME_METHOD,
        &(amqp_basic_consume_t){.queue = amqp_cstring_bytes(browser->queue.name),
                                .consumer_tag = amqp_cstring_bytes(tag),
                                .arguments = arguments});
    browser->last_arrival = clock_now();
}

static bool update_counts(struct browser *browser, struct error *error)
{
    return queue_update_counts(browser->connection, browser_get_deadline(browser), &browser->queue,
                               error);
}

static bool cancel_consumer(struct browser *browser, const char *tag, struct error *error)
{
    amqp_basic_cancel_t request = {.consumer_tag = amqp_cstring_bytes(tag)};
    return connection_call(browser->connection, AMQP_BASIC_CANCEL_METHOD, &request,
                           browser_get_deadline(browser), error);
}

static bool release_lock(struct browser *browser, struct error *error)
{
    if (browser->lock_ack) {
        if (!cancel_consumer(browser, LOCK_TAG, error))
            return false;
        connection_write_method(browser->connection, AMQP_BASIC_ACK_METHOD,
                                &(amqp_basic_ack_t){.delivery_tag = browser->lock_ack});
    }
    browser->has_lock = false;
    browser->lock_ack = 0;
    return true;
}

static void use_next_channel(struct browser *browser)
{
    browser->connection->channel++;
    browser->connection->channel_open = false;
    browser->kept_count = 0;
}

/* The broker has acted on a channel's acks by the time it agrees to close it. */
static bool close_channels(struct browser *browser, struct error *error)
{
    struct connection *connection = browser->connection;
    browser_write_acks(browser);
    connection->handler = (struct connection_handler){};
    uint16_t last = connection->channel;
    bool last_is_open = connection->channel_open;
    /* A classic queue sorts what comes back by searching from its head, so the newest go first.
     * A quorum queue keeps the order in which they come back. */
    bool newest_first = browser->queue.type == QUEUE_CLASSIC;
    for (uint32_t closed = 0; closed < last; closed++) {
        connection->channel = (uint16_t)(newest_first ? last - closed : closed + 1);
        connection->channel_open = connection->channel < last || last_is_open;
        if ((connection->channel == 1 && !release_lock(browser, error)) ||
            !connection_close_channel(connection, browser_get_deadline(browser), error))
            return false;
    }
    connection->channel = 1;
    browser->kept_count = 0;
    return true;
}

static bool finish_reading(struct browser *browser, struct error *error)
{
    if (!browser_process(browser, error) || !close_channels(browser, error))
        return false;
    if (browser->uncertain_count)
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "messages that stay in %s: %" PRIu64
                         "; the outcome is uncertain for %" PRIu64
                         " of them, whose copies the broker may yet deliver: %s",
                         browser->queue.name, browser->unmoved_count, browser->uncertain_count,
                         browser->unmoved_reason.text);
    if (browser->unmoved_count)
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "messages that stay in %s: %" PRIu64 "; %s", browser->queue.name,
                         browser->unmoved_count, browser->unmoved_reason.text);
    return true;
}

/* ---- The head of a queue ---- */

bool browser_read_head(struct browser *browser, uint64_t count, struct error *error)
{
    struct connection *connection = browser->connection;
    set_handler(browser);
    while (!browser->is_finished && !browser->is_empty && browser->arrived_count < count) {
        uint64_t previous_count = browser->arrived_count;
        usec deadline = browser_get_deadline(browser);
        if (previous_count && previous_count % GETS_PER_CHANNEL == 0 &&
            queue_may_be_quorum(&browser->queue) && connection->channel < connection->channel_max)
            use_next_channel(browser);
        connection_open_channel(connection);
        connection_write_method(
            connection, AMQP_BASIC_GET_METHOD,
            &(amqp_basic_get_t){.queue = amqp_cstring_bytes(browser->queue.name)});
        while (browser->arrived_count == previous_count && !browser->is_empty)
            if (!connection_poll_or_time_out(connection, deadline, error))
                return false;
        if (browser->fetched_bytes < MAX_FETCHED_BYTES)
            continue;
        if (browser->snapshot)
            break;
        if (!browser_process(browser, error))
            return false;
    }
    return finish_reading(browser, error);
}

/* ---- A stream ---- */

/* The reported depth of a stream lags, so only an idle timeout shows its end. */
bool browser_read_stream(struct browser *browser, amqp_table_entry_t offset, struct error *error)
{
    set_handler(browser);
    write_consume(browser, "browse", WINDOW, (amqp_table_t){1, &offset});
    if (!connection_wait_for_method(browser->connection, AMQP_BASIC_CONSUME_OK_METHOD,
                                    browser_get_deadline(browser), error))
        return false;
    browser->last_arrival = clock_now();
    while (!browser->is_finished && clock_now() < browser->last_arrival + IDLE_TIMEOUT) {
        uint64_t previous_count = browser->arrived_count;
        if (!connection_poll(browser->connection, browser->last_arrival + IDLE_TIMEOUT, error) ||
            !browser_process(browser, error))
            return false;
        browser_write_acks(browser);
        if (browser->arrived_count != previous_count)
            browser->last_arrival = clock_now();
    }
    return finish_reading(browser, error);
}

/* ---- A whole queue ---- */

static bool wait_for_no_consumer_until(struct browser *browser, usec deadline, struct error *error)
{
    while (browser->queue.consumers) {
        if (clock_now() + 2 * CONSUMER_POLL_INTERVAL >= deadline)
            return error_set(error, ERROR_PERMANENT, nullptr, "another program is reading %s",
                             browser->queue.name);
        /* The clock's last digits are random enough to keep two readers from colliding again. */
        usec now = clock_now();
        if (!connection_run_until(
                browser->connection,
                now + CONSUMER_POLL_INTERVAL / 2 + now * 7919 % CONSUMER_POLL_INTERVAL, error) ||
            !update_counts(browser, error))
            return false;
    }
    return true;
}

bool browser_wait_for_no_consumer(struct browser *browser, struct error *error)
{
    return wait_for_no_consumer_until(browser, browser_get_deadline(browser), error);
}

/* Waits until `target_count` messages have arrived in all, or the queue has run out. */
static bool wait_for_arrivals(struct browser *browser, uint64_t target_count, struct error *error)
{
    while (browser->arrived_count < target_count) {
        uint64_t previous_count = browser->arrived_count;
        usec idle_end = clock_now() + IDLE_TIMEOUT;
        while (browser->arrived_count == previous_count && clock_now() < idle_end)
            if (!poll_and_process(browser, idle_end, error))
                return false;
        if (browser->arrived_count != previous_count)
            continue;
        if (!update_counts(browser, error))
            return false;
        usec idle_time = clock_now() - browser->last_arrival;
        if (!browser->queue.messages && idle_time > 4 * IDLE_TIMEOUT)
            break;
        if (idle_time > browser->reconnector->config->broker.confirm_timeout)
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "the broker has stopped delivering %s", browser->queue.name);
    }
    return true;
}

/* Two readers at once would each see a part. A quorum queue ignores the exclusive flag, so a reader
 * subscribes for one message, and goes on only if it is then the only consumer. That consumer stays
 * until the end, and keeps other readers out. */
static bool become_only_consumer(struct browser *browser, struct error *error)
{
    for (usec deadline = browser_get_deadline(browser);;) {
        bool had_messages = browser->queue.messages > 0;
        set_handler(browser);
        write_consume(browser, LOCK_TAG, 1, amqp_empty_table);
        browser->has_lock = true;
        if (!update_counts(browser, error))
            return false;
        struct queue_info counts = browser->queue;
        if (counts.messages || (had_messages && counts.consumers == 1)) {
            if (!wait_for_arrivals(browser, 1, error))
                return false;
        }
        if (counts.consumers <= 1) {
            browser->request.depth = counts.messages + browser->arrived_count;
            return true;
        }
        browser->is_finished = true;
        if (!browser_process(browser, error) || !close_channels(browser, error))
            return false;
        browser->is_finished = false;
        browser->arrived_count = 0;
        browser->queue.consumers = counts.consumers;
        if (!wait_for_no_consumer_until(browser, deadline, error))
            return false;
    }
}

/* Kept messages make their channel slow to find the others' tags, so few share one. */
static bool open_window(struct browser *browser, uint16_t prefetch, struct error *error)
{
    struct connection *connection = browser->connection;
    if (connection->channel == 1 || browser->kept_count >= WINDOW / 2) {
        if (connection->channel == connection->channel_max)
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "the broker's channels ran out after %" PRIu64 " messages",
                             browser->arrived_count);
        use_next_channel(browser);
    }
    /* A quorum queue takes a tag that still has messages for the same consumer. */
    snprintf(browser->window_tag, sizeof browser->window_tag, "window-%012" PRIu64,
             browser->arrived_count);
    write_consume(browser, browser->window_tag, prefetch, amqp_empty_table);
    return true;
}

static bool close_window(struct browser *browser, struct error *error)
{
    if (!cancel_consumer(browser, browser->window_tag, error))
        return false;
    browser->window_tag[0] = '\0';
    return true;
}

static bool wait_for_held(struct browser *browser, struct error *error)
{
    usec deadline = clock_now() + HELD_TIMEOUT;
    while (browser->arrived_count <= WINDOW && browser->fetched_bytes < MAX_FETCHED_BYTES) {
        usec end = MIN(browser->last_arrival + HELD_IDLE_TIMEOUT, deadline);
        if (clock_now() >= end)
            break;
        if (!connection_poll(browser->connection, end, error))
            return false;
    }
    return true;
}

bool browser_read_all(struct browser *browser, bool awaits_held,
                      void (*on_depth)(struct browser *browser), struct error *error)
{
    uint64_t *depth = &browser->request.depth;
    if (!become_only_consumer(browser, error))
        return false;
    if (awaits_held) {
        if (!open_window(browser, WINDOW, error) || !wait_for_held(browser, error) ||
            !close_window(browser, error) || !update_counts(browser, error))
            return false;
        *depth = browser->arrived_count + browser->queue.messages;
    }
    if (on_depth)
        on_depth(browser);

    while (browser->arrived_count < *depth && !browser->is_finished) {
        uint16_t count = (uint16_t)MIN(*depth - browser->arrived_count, WINDOW);
        uint64_t target_count = browser->arrived_count + count;
        if (!open_window(browser, count, error) ||
            !wait_for_arrivals(browser, target_count, error) || !close_window(browser, error) ||
            !browser_process(browser, error))
            return false;
        browser_write_acks(browser);
        if (browser->arrived_count < target_count)
            break;
    }
    return finish_reading(browser, error);
}
