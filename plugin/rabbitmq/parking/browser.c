#include "browser.h"

#include <stdlib.h>

#include "parked_format.h"

/* In a blocking call, the publisher's thread needs this thread to answer its credential lookup. */
constexpr usec DISPATCH_INTERVAL = 20 * MILLISECOND;

void browser_init(struct browser *browser)
{
    list_init(&browser->fetched);
    list_init(&browser->confirmed);
    copy_publisher_init(&browser->copies, browser->reconnector, "restore", nullptr);
    browser->previous_handler = browser->connection->handler;
}

void browser_release(struct browser *browser)
{
    browser->connection->handler = browser->previous_handler;
    copy_publisher_release(&browser->copies);
    tasks_free(&browser->fetched);
    tasks_free(&browser->confirmed);
    buffer_release(&browser->acks);
}

/* ---- Acks ---- */

static void add_ack(struct browser *browser, struct delivery *delivery)
{
    if (!delivery->slot.tag)
        return;
    if (browser->has_lock && delivery->channel == 1)
        browser->lock_ack = delivery->slot.tag;
    else
        frames_put_method(&browser->acks, delivery->channel, AMQP_BASIC_ACK_METHOD,
                          &(amqp_basic_ack_t){.delivery_tag = delivery->slot.tag});
    browser->ack_count++;
    browser->kept_count -= delivery->channel == browser->connection->channel;
    delivery->slot.tag = 0;
}

void browser_write_acks(struct browser *browser)
{
    struct connection *connection = browser->connection;
    size_t size = buffer_get_size(&browser->acks);
    connection->out.failed |= browser->acks.failed;
    if (!size || *browser->window_tag)
        return;
    buffer_append(&connection->out, buffer_get_data(&browser->acks), size);
    buffer_consume(&browser->acks, size);
    if (browser->ack_count > 1 && queue_may_be_quorum(&browser->queue))
        connection_delay_close(connection);
}

/* ---- Moving ---- */

void browser_record_unmoved(struct browser *browser, const char *reason)
{
    browser->unmoved_count++;
    if (!browser->uncertain_count)
        error_set(&browser->unmoved_reason, ERROR_PERMANENT, nullptr, "%s", reason);
}

void browser_move(struct browser *browser, struct delivery *delivery, enum copy_purpose purpose,
                  const char *queue)
{
    struct error error;
    if (!copy_publisher_submit(&browser->copies, delivery, purpose, queue, &error)) {
        browser_record_unmoved(browser, error.text);
        delivery_free(delivery);
    }
}

static void take_copy_results(struct browser *browser)
{
    for (struct copy_result result; copy_publisher_take_result(&browser->copies, &result);) {
        if (result.outcome == WARREN_CONFIRMED) {
            add_ack(browser, result.delivery);
            list_append(&browser->confirmed, &result.delivery->task.job.link);
            continue;
        }
        browser_record_unmoved(browser, result.reason);
        if (result.outcome == WARREN_REFUSED && result.delivery->copy_purpose == COPY_TO_RESTORE)
            browser_keep(browser, result.delivery);
        else
            delivery_free(result.delivery);
        browser->uncertain_count += result.outcome == WARREN_UNCERTAIN;
        if (result.outcome == WARREN_UNCERTAIN || result.outcome == WARREN_NOT_SENT) {
            browser->outage_count++;
            browser->max_requeues = UINT32_MAX; /* each copy would wait for the same timeout */
            browser->is_finished = true;
        }
    }
}

bool browser_wait_for_copies(struct browser *browser, struct error *error)
{
    bool is_connected = true;
    browser->connection->reading_paused = true;
    for (take_copy_results(browser); is_connected && browser->copies.pending_count;
         take_copy_results(browser))
        is_connected = connection_poll(browser->connection, clock_now() + DISPATCH_INTERVAL, error);
    browser->connection->reading_paused = false;
    return is_connected;
}

void browser_explain_interruption(const struct browser *browser, struct error *error)
{
    if (browser->copies.pending_count || browser->lock_ack || buffer_get_size(&browser->acks))
        error_set(
            error, error->kind, error->setting,
            "%s; the outcome is uncertain for the last messages, which may be in %s although they "
            "were restored or deleted",
            error->text, browser->queue.name);
}

/* ---- Visiting ---- */

static uint32_t visit_delivery(struct browser *browser, const struct delivery *delivery)
{
    static const struct failure_info none = {.id = "", .reason = ""};
    const struct failure_info *failure = delivery->failure ? delivery->failure : &none;
    if (browser->is_finished || !browser->request.visit)
        return WARREN_KEEP;
    warren_entry entry = {.size = sizeof entry,
                          .attempts = failure->attempts,
                          .id = failure->id,
                          .reason = failure->reason,
                          .failed_at = failure->failed_at,
                          .message = &delivery->task.message};
    pthread_mutex_unlock(browser->connection_lock);
    uint32_t action = browser->request.visit(browser->reconnector->config->host.context, &entry);
    pthread_mutex_lock(browser->connection_lock);
    browser->is_finished = ++browser->visited_count == browser->request.limit ||
                           action < WARREN_KEEP || action > WARREN_DISCARD;
    return browser->request.place == WARREN_PARKED ? action : WARREN_KEEP;
}

/* If the whole queue is read, the messages behind a republished one follow it, and so keep their
 * order. Parked messages are sorted on each visit, and need none. */
static bool must_republish(const struct browser *browser, const struct delivery *delivery)
{
    return delivery->earlier_deliveries >= browser->max_requeues ||
           (browser->has_republished && browser->request.place == WARREN_QUEUED &&
            browser->arrived_count >= browser->queue.messages);
}

void browser_keep(struct browser *browser, struct delivery *delivery)
{
    bool is_parked = browser->request.place == WARREN_PARKED;
    if (browser->destination) {
        browser_move(browser, delivery, COPY_TO_REPARK, browser->destination);
    } else if (must_republish(browser, delivery)) {
        if (!is_parked && !browser->has_republished)
            event_queue_log(
                browser->reconnector->event_queue, WARREN_LOG_WARNING,
                "redelivered messages are moved to the end of %s, since another requeue "
                "could exceed its delivery limit",
                browser->queue.name);
        browser->has_republished = true;
        browser_move(browser, delivery, is_parked ? COPY_TO_REPARK : COPY_TO_REFRESH,
                     browser->queue.name);
    } else if (browser->snapshot) {
        list_append(browser->snapshot, &delivery->task.job.link);
    } else {
        delivery_free(delivery);
    }
}

struct decoded_delivery {
    struct delivery *delivery;
    size_t index; /* in the order of arrival */
    bool is_readable;
};

static int compare_failure_times(const void *first_entry, const void *second_entry)
{
    const struct decoded_delivery *first = first_entry, *second = second_entry;
    const struct failure_info *left = first->delivery->failure, *right = second->delivery->failure;
    if (left->failed_at != right->failed_at)
        return left->failed_at < right->failed_at ? -1 : 1;
    if (left->microseconds != right->microseconds)
        return left->microseconds < right->microseconds ? -1 : 1;
    return first->index < second->index ? -1 : 1;
}

/* Moves `fetched` to an array in `arena`, in the order of the visit. Null if memory runs out. */
static struct decoded_delivery *decode_fetched(struct browser *browser, struct arena *arena,
                                               size_t *count)
{
    bool is_parked = browser->request.place == WARREN_PARKED;
    *count = 0;
    list_for_each (node, &browser->fetched)
        ++*count;
    struct decoded_delivery *entries = arena_alloc(arena, *count + 1, sizeof *entries);
    size_t index = 0;
    list_for_each (node, &browser->fetched) {
        struct delivery *delivery = delivery_from_link(node);
        delivery_decode(delivery, &browser->connection->pool);
        bool is_readable = is_parked ? parked_format_decode_parked(delivery, browser->connection)
                                     : parked_format_decode_restored(delivery, browser->connection);
        if (!entries || (is_parked && !delivery->failure))
            return nullptr;
        entries[index] = (struct decoded_delivery){delivery, index, is_readable};
        index++;
    }
    list_init(&browser->fetched);
    browser->fetched_bytes = 0;
    if (is_parked && entries)
        qsort(entries, *count, sizeof *entries, compare_failure_times);
    return entries;
}

static void visit_and_apply(struct browser *browser, struct decoded_delivery entry,
                            struct list *to_restore)
{
    struct delivery *delivery = entry.delivery;
    uint32_t action = visit_delivery(browser, delivery);
    if (action == WARREN_DISCARD || browser->queue.type == QUEUE_STREAM) {
        add_ack(browser, delivery);
        browser->request.discarded += action == WARREN_DISCARD;
        delivery_free(delivery);
    } else if (action == WARREN_RESTORE && entry.is_readable) {
        list_append(to_restore, &delivery->task.job.link);
    } else {
        if (action == WARREN_RESTORE)
            browser_record_unmoved(browser, "parked by a newer version of warren, in a form that "
                                            "this one cannot read");
        browser_keep(browser, delivery);
    }
}

bool browser_process(struct browser *browser, struct error *error)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    [[gnu::cleanup(tasks_free)]] struct list to_restore;
    list_init(&to_restore);
    size_t count;
    struct decoded_delivery *entries = decode_fetched(browser, &arena, &count);
    if (!entries)
        return error_set_no_memory(error);
    for (size_t i = 0; i < count; i++)
        visit_and_apply(browser, entries[i], &to_restore);
    if (!browser_wait_for_copies(browser, error))
        return false;

    if (browser->snapshot && browser->arrived_count >= browser->queue.messages)
        list_splice(browser->snapshot, &browser->confirmed);
    tasks_free(&browser->confirmed);
    return list_is_empty(&to_restore) || browser->restore(browser, &to_restore, error);
}
