/* One AMQP connection, used by one thread: frames in and out, heartbeats, and calls.
 *
 * Writers append frames to `out`; connection_poll writes and reads the socket, and passes
 * incoming frames to the handler. When a call fails and connection_is_up still holds, the broker
 * has closed only the channel, and the next call opens it again.
 */
#pragma once

#include "delivery.h"
#include "event_queue.h"
#include "token_renewer.h"
#include "transport.h"

struct connection_handler {
    /* Receives each method that no call is waiting for. */
    bool (*method)(void *context, const amqp_method_t *method, struct error *error);
    /* Takes ownership of a delivered or returned message. */
    bool (*message)(void *context, struct delivery *delivery, struct error *error);
    void *context;
    /* Every method on `side_channel`, its channel.close included. */
    void (*side_method)(void *context, const amqp_method_t *method);
};

struct connection {
    struct poller *poller;
    struct connection_handler handler; /* its members may be null */
    struct transport transport;
    struct buffer in, out;
    amqp_pool_t pool; /* scratch for one frame */
    struct assembler assembler;

    uint32_t frame_max;
    usec heartbeat, last_read, last_write;
    bool reading_paused; /* set by the owner, for backpressure */
    usec read_interval;  /* the minimum time between two small reads; set by the owner */
    usec next_read;
    bool logged_in;
    char blocked[SHORT_STRING_MAX + 1]; /* the reason of connection.blocked; else empty */

    uint16_t channel, channel_max;
    bool channel_open;
    uint16_t side_channel; /* unless 0, a channel whose errors do not fail connection_poll */
    usec linger_end;
    usec queues_recorded;  /* see queue_wait_until_recorded; it outlasts the connection */
    amqp_method_t awaited; /* on arrival, `decoded` is set and `id` cleared */

    const char *peer; /* host:port */
    char server[96];  /* its product and version */
    int server_major, server_minor;
    char login[SHORT_STRING_MAX +
               1]; /* empty with a certificate or a token, which the broker maps */
    struct token_renewer renewer;
};

void connection_init(struct connection *connection, struct poller *poller);
/* Closes the socket without a close method, and frees the buffers. It can be opened again. */
void connection_abort(struct connection *connection);
/* Sends channel.close and connection.close, waits for the replies until `deadline`, then closes
 * the socket. The poller's `before_poll` does not run meanwhile. */
void connection_close(struct connection *connection, usec deadline);

static inline bool connection_is_up(const struct connection *connection)
{
    return connection->transport.fd >= 0;
}

static inline bool connection_is_server_at_least(const struct connection *connection, int major,
                                                 int minor)
{
    return connection->server_major > major ||
           (connection->server_major == major && connection->server_minor >= minor);
}

/* Returns true if `out` is small enough to append more messages. */
static inline bool connection_has_capacity(const struct connection *connection)
{
    return buffer_get_size(&connection->out) < (256 << 10);
}

/* Writes, sleeps until there is an event or `deadline` passes, and reads. */
bool connection_poll(struct connection *connection, usec deadline, struct error *error);

/* For a connection that is not being polled: writes a heartbeat if one is due, and returns when the
 * next is. The next connection_poll finds any error. */
usec connection_send_heartbeat(struct connection *connection);

/* Calls connection_poll until `end`. */
bool connection_run_until(struct connection *connection, usec end, struct error *error);

/* As connection_poll, but fails at `deadline`, or if the broker has blocked the connection. */
bool connection_poll_or_time_out(struct connection *connection, usec deadline, struct error *error);

static inline void connection_write_method(struct connection *connection, amqp_method_number_t id,
                                           const void *arguments)
{
    frames_put_method(&connection->out, connection->channel, id, arguments);
}

/* Polls until the method `id` arrives. It is in `awaited.decoded` until the next poll. */
bool connection_wait_for_method(struct connection *connection, amqp_method_number_t id,
                                usec deadline, struct error *error);
/* Does nothing if it is open. The broker's answer is not awaited. */
void connection_open_channel(struct connection *connection);
/* Delays the next channel close by LINGER_TIME. While many acks await a quorum queue's disk, the
 * broker buffers further acks, and drops them if their channel closes. Only a basic.cancel would
 * confirm that they were forwarded, and that would change the order of the queue. */
void connection_delay_close(struct connection *connection);
bool connection_close_channel(struct connection *connection, usec deadline, struct error *error);
/* Returns true if the broker refused the last call with `code`, and closed only the channel. */
static inline bool connection_was_refused(const struct connection *connection,
                                          const struct error *error, uint16_t code)
{
    return error->code == code && connection_is_up(connection);
}

/* Sends a method on the channel and awaits its -ok. */
bool connection_call(struct connection *connection, amqp_method_number_t id, const void *arguments,
                     usec deadline, struct error *error);
