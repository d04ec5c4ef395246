/* The I/O thread: runs the transfers of the requests that it takes from `send_queue`.
 *
 * HTTP has no standing connection, so the output is ready once it has its credential and
 * certificates. A server that is down shows in the outcomes. The thread settles every request
 * before it ends.
 */
#pragma once

#include "reconnect_loop.h"
#include "send_queue.h"
#include "session.h"

struct client {
    struct send_queue send_queue;
    struct poller poller;
    pthread_t thread;
    bool is_started;

    /* I/O thread only. */
    struct session session;
    struct reconnect_loop loop;
    struct error last_error;
    struct list waiting, in_flight, settled;
    uint32_t in_flight_count;
    bool has_unconfirmed; /* requests were left when the stop deadline passed */
};

/* After this, `send_queue` can be used. Call client_release even if the client is never started. */
void client_init(struct client *client, const struct config *config,
                 struct event_queue *event_queue);
bool client_start(struct client *client);
/* Stops immediately, and joins the thread. Does nothing unless the client has started. */
void client_finish(struct client *client);
/* Every request must have been collected. */
void client_release(struct client *client);
