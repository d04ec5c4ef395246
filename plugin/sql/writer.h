/* The I/O thread: maintains a connection, and writes the rows that it takes from `send_queue`.
 *
 * It ends when the queue is stopped or the first connection fails, after settling every row.
 */
#pragma once

#include "database.h"
#include "reconnect_loop.h"
#include "row.h"
#include "send_queue.h"

struct writer {
    const struct config *config;
    struct event_queue *event_queue;
    /* It is batching, so all rows that are submitted between two flushes form one statement. */
    struct send_queue send_queue;
    struct poller poller;
    pthread_t thread;
    bool is_started;

    /* I/O thread only. */
    struct reconnect_loop loop;
    struct error last_error;
    char label[ERROR_TEXT_SIZE / 2]; /* names the database and the server in each state */
    struct database database;
    struct list waiting, writing, settled;
    bool is_ready;
    bool is_outage_presumed; /* see struct batch */
    bool has_unconfirmed;    /* rows were left when the stop deadline passed */
};

/* After this, `send_queue` can be used. Call writer_release even if the writer is never started. */
void writer_init(struct writer *writer, const struct config *config,
                 struct event_queue *event_queue);
bool writer_start(struct writer *writer);
/* Stops immediately, and joins the thread. Does nothing unless the writer has started. */
void writer_finish(struct writer *writer);
/* Every row must have been collected. */
void writer_release(struct writer *writer);
