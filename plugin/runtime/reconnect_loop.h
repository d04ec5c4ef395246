/* Connects to a server and reconnects with exponential backoff, on a plugin's I/O thread.
 *
 * The loop fails if the first connection meets a permanent error, or in one-shot mode is not ready
 * within `connect_timeout`. After the first reconnect_loop_set_ready, it retries on every error.
 */
#pragma once

#include "event_queue.h"

struct reconnect_loop {
    /* ---- Set by the owner ---- */

    /* Connects by `deadline`, and uses the connection until it fails or the poller is cancelled.
     * Returns true if the work is complete. */
    bool (*connect_and_serve)(void *context, usec deadline, struct error *error);
    void *context;
    struct poller *poller;
    struct event_queue *event_queue;
    struct error *last_error; /* the cause of the current outage; its text is empty while ready */
    const char *prefix;       /* precedes each reported detail, followed by ": "; may be null */
    usec connect_timeout;
    bool is_one_shot;
    bool is_retry_disabled; /* every error ends the loop */
    /* The connection is not the connector's main one: its states are logged as warnings, and no
     * error ends the loop. */
    bool is_helper;
    bool is_silent; /* a helper that does not log transient errors */

    /* ---- State, initially zero ---- */

    bool was_ready;
    usec ready_since;
    unsigned failure_count;      /* sets the backoff delay; the owner resets it after progress */
    uint64_t reported_hashes[4]; /* of the last disconnect details since the loop was ready */
    unsigned reported_count;
};

/* Call it once the owner's members are set. */
void reconnect_loop_init(struct reconnect_loop *loop);
/* Returns true if the work is complete or cancelled. On failure, sets `last_error`. */
bool reconnect_loop_run(struct reconnect_loop *loop);

/* `connect_and_serve` calls this when the connection is set up. It may be called repeatedly. */
void reconnect_loop_set_ready(struct reconnect_loop *loop);
bool reconnect_loop_is_ready(const struct reconnect_loop *loop);
/* Sets the connector's state, or logs it for a helper. Omits a repeated disconnect `detail`. */
void reconnect_loop_report_state(struct reconnect_loop *loop, uint32_t state, const char *detail);
/* Sets the final state of an output. `was_stopped` is the result of reconnect_loop_run. */
void reconnect_loop_report_output_end(struct reconnect_loop *loop, bool was_stopped,
                                      bool has_unconfirmed);
