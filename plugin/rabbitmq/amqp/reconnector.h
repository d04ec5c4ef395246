/* The reconnect loop for a broker: each attempt connects to the first node that responds, and calls
 * `serve`. See reconnect_loop.h for the backoff and for the errors that end the loop. */
#pragma once

#include "handshake.h"
#include "reconnect_loop.h"

struct reconnector {
    /* ---- Set by the owner before reconnector_init ---- */

    const struct config *config;
    struct event_queue *event_queue;
    const char *purpose; /* see struct connect_params */
    bool helper;         /* see struct reconnect_loop for these three */
    bool one_shot;
    bool is_silent;
    /* Uses `connection` until it fails or is cancelled. Returns true if the work is complete. */
    bool (*serve)(void *context, usec setup_deadline, struct error *error);

    /* ---- State ---- */

    struct poller poller; /* `serve` receives its context */
    struct connection connection;
    struct reconnect_loop loop;
    size_t next_node;
    struct error last_error; /* the cause of the current outage; its text is empty while ready */
};

/* Call reconnector_release even if this fails. */
bool reconnector_init(struct reconnector *reconnector, usec (*before_poll)(void *, usec),
                      void *context);
void reconnector_release(struct reconnector *reconnector);

/* Returns true if the work is complete or cancelled. On failure, sets `last_error`. */
bool reconnector_run(struct reconnector *reconnector);
/* Opens a second connection to the node of `reconnector->connection`, on the same thread. Call
 * connection_init with `reconnector->poller` first. Close `connection` even if this fails. */
bool reconnector_open_auxiliary_connection(struct reconnector *reconnector,
                                           struct connection *connection, struct error *error);
/* Returns true if a publish to `queue` would be accepted now: the user has the permission, and the
 * broker has no alarm. It uses a second connection, since an alarm blocks any that has published.
 */
bool reconnector_check_publish(struct reconnector *reconnector, const char *queue,
                               struct error *error);
/* `serve` calls this when its setup is complete. */
void reconnector_set_ready(struct reconnector *reconnector);
/* Sets the connector's state, or logs it for a helper. */
void reconnector_report_state(struct reconnector *reconnector, uint32_t state, const char *format,
                              ...) PRINTF_LIKE(3, 4);
