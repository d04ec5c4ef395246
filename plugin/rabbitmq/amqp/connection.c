#include "connection.h"

#include <poll.h>
#include <stdio.h>

#include "broker_error.h"
#include "parse.h"
#include "value.h"

constexpr usec LINGER_TIME = 250 * MILLISECOND;

enum { READ_SIZE = 128 << 10, BATCHED_READ_SIZE = 1 << 20, POOL_PAGE_SIZE = 4096 };

void connection_init(struct connection *connection, struct poller *poller)
{
    *connection = (struct connection){.poller = poller, .transport.fd = -1, .channel = 1};
    init_amqp_pool(&connection->pool, POOL_PAGE_SIZE);
}

void connection_abort(struct connection *connection)
{
    transport_close(&connection->transport);
    token_renewer_stop(&connection->renewer);
    assembler_reset(&connection->assembler);
    empty_amqp_pool(&connection->pool);
    if (!connection->logged_in && connection->out.bytes) /* the password may still be there */
        explicit_bzero(connection->out.bytes, connection->out.capacity);
    buffer_release(&connection->in);
    buffer_release(&connection->out);
    connection->heartbeat = connection->read_interval = connection->next_read =
        connection->linger_end = 0;
    connection->channel = 1;
    connection->side_channel = 0;
    connection->channel_open = connection->logged_in = connection->reading_paused = false;
    connection->blocked[0] = '\0';
    connection->awaited = (amqp_method_t){};
}

/* ---- Incoming frames ---- */

static bool handle_close(struct connection *connection, uint16_t channel,
                         const amqp_method_t *method, struct error *error)
{
    if (method->id == AMQP_CHANNEL_CLOSE_METHOD) {
        const amqp_channel_close_t *close = method->decoded;
        frames_put_method(&connection->out, channel, AMQP_CHANNEL_CLOSE_OK_METHOD, nullptr);
        connection->channel_open &= channel != connection->channel;
        return broker_error_set(error, close->reply_code, close->reply_text);
    }
    const amqp_connection_close_t *close = method->decoded;
    struct error ignored;
    frames_put_method(&connection->out, 0, AMQP_CONNECTION_CLOSE_OK_METHOD, nullptr);
    transport_write(&connection->transport, buffer_get_data(&connection->out),
                    buffer_get_size(&connection->out), &ignored);
    transport_close(&connection->transport);
    /* Without its reply code, no caller takes this for the refusal of a message. */
    if (connection->renewer.awaits_reply && close->reply_code == AMQP_NOT_ALLOWED)
        return error_set(error, ERROR_TRANSIENT, "credential",
                         "the broker refused the renewed token: %.*s",
                         BYTES_ARGUMENTS(from_amqp(close->reply_text)));
    return broker_error_set(error, close->reply_code, close->reply_text);
}

static bool handle_method(struct connection *connection, uint16_t channel,
                          const amqp_method_t *method, struct error *error)
{
    if (channel && channel == connection->side_channel) {
        if (method->id == AMQP_CHANNEL_CLOSE_METHOD)
            frames_put_method(&connection->out, channel, AMQP_CHANNEL_CLOSE_OK_METHOD, nullptr);
        if (connection->handler.side_method)
            connection->handler.side_method(connection->handler.context, method);
        return true;
    }
    if (method->id == connection->awaited.id) {
        connection->awaited = (amqp_method_t){.id = 0, .decoded = method->decoded};
        return true;
    }
    switch (method->id) {
    case AMQP_BASIC_DELIVER_METHOD:
    case AMQP_BASIC_GET_OK_METHOD:
    case AMQP_BASIC_RETURN_METHOD:
        return assembler_begin(&connection->assembler, channel, method, error);
    case AMQP_CHANNEL_CLOSE_METHOD:
    case AMQP_CONNECTION_CLOSE_METHOD:
        return handle_close(connection, channel, method, error);
    case AMQP_CONNECTION_BLOCKED_METHOD: {
        const amqp_connection_blocked_t *blocked = method->decoded;
        snprintf(connection->blocked, sizeof connection->blocked,
                 "the broker is blocking publishers: %.*s",
                 BYTES_ARGUMENTS(from_amqp(blocked->reason)));
        break;
    }
    case UPDATE_SECRET_OK_METHOD:
        connection->renewer.awaits_reply = false;
        return true;
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
        connection->blocked[0] = '\0';
        break;
    default:
        break;
    }
    if (!connection->handler.method)
        return true;
    return connection->handler.method(connection->handler.context, method, error);
}

static bool fail_malformed_frame(struct connection *connection, struct error *error)
{
    const char *bytes = buffer_get_data(&connection->in);
    transport_close(&connection->transport);
    if (connection->logged_in)
        return error_set(error, ERROR_TRANSIENT, nullptr, "the broker sent a malformed frame");
    if (bytes[0] == 0x15 && bytes[1] == 0x03) /* a TLS alert */
        return error_set(error, ERROR_PERMANENT, "tls",
                         "this port expects TLS: turn tls on, or use the broker's plain port");
    return error_set(error, ERROR_PERMANENT, "port",
                     "what listens on this port is not an AMQP 0-9-1 broker");
}

static bool handle_frame(struct connection *connection, const struct frame *frame,
                         struct error *error)
{
    amqp_method_t method;
    struct delivery *delivery;
    recycle_amqp_pool(&connection->pool);
    switch (frame->type) {
    case AMQP_FRAME_HEARTBEAT:
        return true;
    case AMQP_FRAME_METHOD:
        if (!frame_decode_method(frame, &connection->pool, &method))
            return fail_malformed_frame(connection, error);
        return handle_method(connection, frame->channel, &method, error);
    default:
        if (!assembler_feed(&connection->assembler, frame, &delivery, error))
            return false;
        if (delivery && connection->handler.message)
            return connection->handler.message(connection->handler.context, delivery, error);
        delivery_free(delivery);
        return true;
    }
}

/* Stops after an awaited method, which points into the buffer. */
static bool handle_buffered_frames(struct connection *connection, bool *has_frames,
                                   struct error *error)
{
    bool is_awaiting = connection->awaited.id != 0;
    while (!is_awaiting || connection->awaited.id) {
        struct frame frame;
        enum frame_status status =
            frame_split((warren_bytes){.data = buffer_get_data(&connection->in),
                                       .size = buffer_get_size(&connection->in)},
                        &frame);
        if (status == FRAME_PARTIAL)
            return true;
        if (status == FRAME_MALFORMED)
            return fail_malformed_frame(connection, error);
        *has_frames = true;
        bool is_handled = handle_frame(connection, &frame, error);
        connection->in.start += frame.payload.size + FRAME_OVERHEAD;
        if (!is_handled)
            return false;
    }
    return true;
}

/* ---- Socket I/O ---- */

static bool close_transport_on_error(struct connection *connection)
{
    transport_close(&connection->transport);
    return false;
}

static bool receive_frames(struct connection *connection, bool *has_frames, struct error *error)
{
    buffer_consume(&connection->in, 0);
    size_t size = connection->read_interval ? BATCHED_READ_SIZE : READ_SIZE;
    char *buffer = buffer_reserve(&connection->in, size);
    if (!buffer) {
        error_set_no_memory(error);
        return close_transport_on_error(connection);
    }
    ssize_t count = transport_read(&connection->transport, buffer, size, error);
    if (count < 0)
        return close_transport_on_error(connection);
    if (count > 0)
        connection->last_read = clock_now();
    connection->next_read =
        (size_t)count < size / 2 ? connection->last_read + connection->read_interval : 0;
    connection->in.end += (size_t)count;
    return handle_buffered_frames(connection, has_frames, error);
}

static bool flush_output(struct connection *connection, struct error *error)
{
    if (connection->out.failed) {
        error_set(error, ERROR_TRANSIENT, nullptr, "a frame is too large, or memory ran out");
        return close_transport_on_error(connection);
    }
    if (!buffer_get_size(&connection->out))
        return true;
    ssize_t count = transport_write(&connection->transport, buffer_get_data(&connection->out),
                                    buffer_get_size(&connection->out), error);
    if (count > 0) {
        buffer_consume(&connection->out, (size_t)count);
        connection->last_write = clock_now();
    }
    if (count >= 0)
        return true;

    /* The broker may have sent a close method, with the cause, before it reset the connection. */
    struct error close_error = {};
    for (bool has_frames = true; has_frames && !connection->awaited.decoded;) {
        has_frames = false;
        if (!receive_frames(connection, &has_frames, &close_error)) {
            if (close_error.code || close_error.kind == ERROR_PERMANENT)
                *error = close_error;
            break;
        }
    }
    return close_transport_on_error(connection);
}

/* Also lowers `deadline` to the time of the next heartbeat. */
static void send_heartbeat_if_due(struct connection *connection, usec *deadline)
{
    if (!connection->heartbeat)
        return;
    usec now = clock_now(), interval = connection->heartbeat / 2;
    if (now >= connection->last_write + interval) {
        if (!buffer_get_size(&connection->out))
            frames_put(&connection->out, AMQP_FRAME_HEARTBEAT, 0, (warren_bytes){});
        connection->last_write = now;
    }
    *deadline = MIN(*deadline, connection->last_write + interval);
}

usec connection_send_heartbeat(struct connection *connection)
{
    usec next_heartbeat = NEVER, last_write = connection->last_write;
    if (!connection_is_up(connection) || !connection->logged_in || connection->out.failed)
        return NEVER;
    send_heartbeat_if_due(connection, &next_heartbeat);
    if (connection->last_write == last_write)
        return next_heartbeat;
    struct error ignored;
    ssize_t count = transport_write(&connection->transport, buffer_get_data(&connection->out),
                                    buffer_get_size(&connection->out), &ignored);
    buffer_consume(&connection->out, (size_t)MAX(count, 0));
    return next_heartbeat;
}

static bool check_heartbeat_timeout(struct connection *connection, struct error *error)
{
    usec now = clock_now(), timeout = 2 * connection->heartbeat;
    if (connection->reading_paused)
        connection->last_read = now;
    if (!timeout || now - connection->last_read < timeout)
        return true;
    error_set(error, ERROR_TRANSIENT, nullptr, "the broker has been silent for %s",
              format_duration(timeout).text);
    return close_transport_on_error(connection);
}

bool connection_poll(struct connection *connection, usec deadline, struct error *error)
{
    bool has_frames = false;
    connection->awaited.decoded = nullptr;
    if (!handle_buffered_frames(connection, &has_frames, error))
        return false;
    if (has_frames)
        return true;
    if (!poller_run_callback(connection->poller, &deadline))
        return error_set_cancelled(error);

    if (!token_renewer_update(&connection->renewer, &connection->out, &deadline, error))
        return close_transport_on_error(connection);

    bool was_full = !connection_has_capacity(connection);
    send_heartbeat_if_due(connection, &deadline);
    if (!flush_output(connection, error))
        return false;
    bool has_buffered =
        !connection->reading_paused && transport_has_buffered(&connection->transport);
    if (has_buffered || (was_full && connection_has_capacity(connection)))
        deadline = 0;

    bool is_read_deferred = connection->read_interval && clock_now() < connection->next_read;
    if (is_read_deferred)
        deadline = MIN(deadline, connection->next_read);
    int events = (connection->reading_paused || is_read_deferred ? 0 : POLLIN) |
                 (buffer_get_size(&connection->out) ? POLLOUT : 0);
    int ready = poller_poll(connection->poller, connection->transport.fd, (short)events, deadline);
    if (has_buffered || ready & (POLLIN | POLLERR | POLLHUP))
        return receive_frames(connection, &has_frames, error);
    return check_heartbeat_timeout(connection, error);
}

bool connection_run_until(struct connection *connection, usec end, struct error *error)
{
    while (clock_now() < end)
        if (!connection_poll(connection, end, error))
            return false;
    return true;
}

/* ---- Calls ---- */

bool connection_poll_or_time_out(struct connection *connection, usec deadline, struct error *error)
{
    if (*connection->blocked)
        error_set(error, ERROR_TRANSIENT, nullptr, "%s", connection->blocked);
    else if (clock_now() >= deadline)
        error_set(error, ERROR_TRANSIENT, "connect-timeout", "the broker did not answer in time");
    else
        return connection_poll(connection, deadline, error);
    return close_transport_on_error(connection);
}

bool connection_wait_for_method(struct connection *connection, amqp_method_number_t id,
                                usec deadline, struct error *error)
{
    bool succeeded = true;
    connection->awaited = (amqp_method_t){.id = id};
    connection->reading_paused = false;
    while (succeeded && connection->awaited.id)
        succeeded = connection_poll_or_time_out(connection, deadline, error);
    connection->awaited.id = 0;
    return succeeded;
}

void connection_open_channel(struct connection *connection)
{
    if (!connection->channel_open)
        connection_write_method(connection, AMQP_CHANNEL_OPEN_METHOD,
                                &(amqp_channel_open_t){.out_of_band = amqp_cstring_bytes("")});
    connection->channel_open = true;
}

bool connection_call(struct connection *connection, amqp_method_number_t id, const void *arguments,
                     usec deadline, struct error *error)
{
    connection_open_channel(connection);
    connection_write_method(connection, id, arguments);
    return connection_wait_for_method(connection, id + 1, deadline, error);
}

void connection_delay_close(struct connection *connection)
{
    connection->linger_end = clock_now() + LINGER_TIME;
}

bool connection_close_channel(struct connection *connection, usec deadline, struct error *error)
{
    amqp_channel_close_t close = {.reply_code = AMQP_REPLY_SUCCESS,
                                  .reply_text = amqp_cstring_bytes(""),
                                  .class_id = 0,
                                  .method_id = 0};
    bool is_closed =
        !connection->channel_open ||
        (connection_run_until(connection, connection->linger_end, error) &&
         connection_call(connection, AMQP_CHANNEL_CLOSE_METHOD, &close, deadline, error));
    connection->channel_open = false;
    return is_closed;
}

void connection_close(struct connection *connection, usec deadline)
{
    struct poller *poller = connection->poller;
    usec (*before_poll)(void *, usec) = poller->before_poll;
    struct connection_handler handler = connection->handler;
    struct error ignored;
    amqp_bytes_t no_text = to_amqp(bytes_from_string(""));
    bool can_send_close = connection_is_up(connection) && connection->logged_in;
    poller->before_poll = nullptr;
    token_renewer_stop(&connection->renewer);
    connection->handler = (struct connection_handler){};

    /* Closing the channel first makes the broker process the last acks. */
    if (can_send_close && connection_close_channel(connection, deadline, &ignored)) {
        frames_put_method(&connection->out, 0, AMQP_CONNECTION_CLOSE_METHOD,
                          &(amqp_connection_close_t){.reply_code = AMQP_REPLY_SUCCESS,
                                                     .reply_text = no_text,
                                                     .class_id = 0,
                                                     .method_id = 0});
        connection_wait_for_method(connection, AMQP_CONNECTION_CLOSE_OK_METHOD, deadline, &ignored);
    }
    poller->before_poll = before_poll;
    connection->handler = handler;
    connection_abort(connection);
}
