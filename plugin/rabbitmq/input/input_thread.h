/* The I/O thread of an input. It connects, consumes, and moves each message along this path:
 *
 *     connection -> delivery tracker -> work queue -> the host's workflow
 *     connection <- delivery tracker <- work queue <-
 *
 * The ack batcher and the consumer's prefetch controller make the flow control decisions.
 */
#pragma once

#include "ack_batcher.h"
#include "activity_reporter.h"
#include "bindings.h"
#include "reply_publisher.h"

/* It must not move. While the thread runs, the host thread uses only `work_queue`. */
struct input_thread {
    struct config *config;
    struct work_queue work_queue;
    pthread_t id;

    struct reconnector reconnector;
    struct consumer consumer;
    struct stream stream;
    struct delivery_tracker tracker;
    struct ack_batcher ack_batcher;
    struct reply_publisher reply_publisher;
    struct activity_reporter activity_reporter;
    struct obsolete_bindings obsolete_bindings;
    bool is_consuming;
    bool was_only_consumer;    /* when it first connected */
    usec close_deadline;       /* 0 until the work queue is drained */
    uint32_t unfinished_count; /* messages that a stop would interrupt now */
};

/* `thread` must be zeroed. Returns false if resources run out; release it in either case. */
bool input_thread_init(struct input_thread *thread, struct config *config,
                       struct event_queue *event_queue);
/* Loads the saved bindings and stream position from the host, and starts the thread. Returns a
 * WARREN_ status. */
uint32_t input_thread_start(struct input_thread *thread);
/* Aborts the thread's I/O, and waits for it to exit. */
void input_thread_join(struct input_thread *thread);
void input_thread_release(struct input_thread *thread);
