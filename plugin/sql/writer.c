#include "writer.h"

#include <stdio.h>

#include "batch.h"
#include "connect.h"

/* The limits of one statement. The send queue holds two: one being written, and the next. */
constexpr size_t BATCH_ROWS = 10000;
constexpr size_t BATCH_BYTES = 16 << 20;

/* Settles, as not sent, rows whose deadline passed with no connection. Returns the next one. */
static usec expire_waiting_rows(struct writer *writer, usec now)
{
    while (!writer->is_ready && !list_is_empty(&writer->waiting)) {
        usec deadline = row_from_link(writer->waiting.next)->deadline;
        if (deadline > now)
            return deadline;
        rows_settle(&writer->waiting, 1, WARREN_NOT_SENT, writer->last_error.text,
                    &writer->settled);
    }
    return NEVER;
}

static usec before_poll(void *context, usec now)
{
    struct writer *writer = context;
    send_queue_settle(&writer->send_queue, &writer->settled, true);
    usec stop_deadline = send_queue_take(&writer->send_queue, &writer->waiting);
    usec deadline = expire_waiting_rows(writer, now);
    bool is_between_batches = writer->is_ready && list_is_empty(&writer->writing);
    if (!list_is_empty(&writer->settled) ||
        (is_between_batches && !list_is_empty(&writer->waiting)))
        deadline = now;
    if (stop_deadline == NOT_STOPPING)
        return deadline;

    if (list_is_empty(&writer->waiting) && list_is_empty(&writer->writing))
        return POLLER_CANCEL;
    writer->has_unconfirmed = now >= stop_deadline;
    return writer->has_unconfirmed ? POLLER_CANCEL : MIN(deadline, stop_deadline);
}

static void take_batch(struct writer *writer)
{
    struct list *node;
    size_t count = 0, bytes = 0;
    while (count++ < BATCH_ROWS && bytes < BATCH_BYTES && (node = list_pop(&writer->waiting))) {
        bytes += row_from_link(node)->size_bytes;
        list_append(&writer->writing, node);
    }
}

static void write_until_error(struct writer *writer, const struct statement *statement,
                              struct error *error)
{
    const struct config *config = writer->config;
    struct batch batch = {
        .config = config,
        .event_queue = writer->event_queue,
        .database = &writer->database,
        .statement = statement,
        .rows = &writer->writing,
        .settled = &writer->settled,
        .is_outage_presumed = &writer->is_outage_presumed,
    };
    char detail[ERROR_TEXT_SIZE];
    snprintf(detail, sizeof detail, "writing to %s", config->table ? config->table : "a statement");
    writer->is_ready = true;
    reconnect_loop_set_ready(&writer->loop);
    reconnect_loop_report_state(&writer->loop, WARREN_READY, detail);

    while (database_wait_idle(&writer->database, error)) {
        take_batch(writer);
        if (list_is_empty(&writer->writing))
            continue;
        if (!batch_write(&batch, error))
            break;
        writer->loop.failure_count = 0;
    }
    writer->is_ready = false;
}

static bool connect_and_serve(void *context, usec deadline, struct error *error)
{
    struct writer *writer = context;
    [[gnu::cleanup(statement_release)]] struct statement statement = {};
    enum step reached;
    writer->database.deadline = deadline;
    if (database_connect(&writer->database, writer->config, writer->event_queue, &reached, error) &&
        statement_prepare(&statement, &writer->database, writer->config, error))
        write_until_error(writer, &statement, error);
    database_close(&writer->database);
    return false;
}

static void *run_thread(void *argument)
{
    struct writer *writer = argument;
    bool was_stopped = reconnect_loop_run(&writer->loop);

    send_queue_stop(&writer->send_queue, 0);
    send_queue_take(&writer->send_queue, &writer->waiting);
    rows_settle(&writer->waiting, SIZE_MAX, WARREN_NOT_SENT,
                was_stopped ? "the output has stopped" : writer->last_error.text, &writer->settled);
    send_queue_settle(&writer->send_queue, &writer->settled, false);
    reconnect_loop_report_output_end(&writer->loop, was_stopped, writer->has_unconfirmed);
    return nullptr;
}

static size_t get_row_size(struct list *node)
{
    return row_from_link(node)->size_bytes;
}

void writer_init(struct writer *writer, const struct config *config,
                 struct event_queue *event_queue)
{
    *writer = (struct writer){
        .config = config,
        .event_queue = event_queue,
        .poller = {.notifier.fd = -1, .before_poll = before_poll, .context = writer},
        .database = {.poller = &writer->poller},
    };
    struct send_queue_config queue_config = {
        .owner = &event_queue->notifier,
        .io_thread = &writer->poller.notifier,
        .get_item_size = get_row_size,
        .max_items = 2 * BATCH_ROWS,
        .max_bytes = 2 * BATCH_BYTES,
        .is_batching = true,
    };
    send_queue_init(&writer->send_queue, &queue_config);
    list_init(&writer->waiting);
    list_init(&writer->writing);
    list_init(&writer->settled);
}

bool writer_start(struct writer *writer)
{
    const struct config *config = writer->config;
    snprintf(writer->label, sizeof writer->label, "database %s at %s:%s", config->database,
             config->server, config->port);
    writer->loop = (struct reconnect_loop){
        .connect_and_serve = connect_and_serve,
        .context = writer,
        .poller = &writer->poller,
        .event_queue = writer->event_queue,
        .last_error = &writer->last_error,
        .prefix = writer->label,
        .connect_timeout = config->connect_timeout,
        .is_one_shot = config->is_one_shot,
    };
    reconnect_loop_init(&writer->loop);
    writer->is_started = notifier_open(&writer->poller.notifier) &&
                         thread_start(&writer->thread, run_thread, writer);
    return writer->is_started;
}

void writer_finish(struct writer *writer)
{
    if (!writer->is_started)
        return;
    send_queue_stop(&writer->send_queue, 0);
    pthread_join(writer->thread, nullptr);
}

void writer_release(struct writer *writer)
{
    send_queue_destroy(&writer->send_queue);
    notifier_close(&writer->poller.notifier);
}
