#include "stream_probe.h"

/* A stream's depth lags by seconds, so only silence shows that one is empty, or read to its end. */
constexpr usec EMPTY_TIMEOUT = 500 * MILLISECOND;
constexpr usec FIRST_MESSAGE_TIMEOUT = 3 * SECOND;
constexpr usec IDLE_TIMEOUT = 50 * MILLISECOND;
/* A busy stream is never idle. Its reader gets a message at once, and needs no exact result. */
constexpr usec READ_TIMEOUT = 500 * MILLISECOND;

/* Long enough for a replica that lags to catch up with the position. */
constexpr usec CATCH_UP_TIMEOUT = 3 * SECOND;

struct probe {
    struct connection *connection;
    int64_t position;                  /* that the stream should have reached; 0 if there is none */
    int64_t first_offset, last_offset; /* -1 until a message arrives */
};

static bool handle_message(void *context, struct delivery *delivery, struct error *)
{
    struct probe *probe = context;
    delivery_decode(delivery, &probe->connection->pool);
    if (probe->first_offset < 0)
        probe->first_offset = delivery->offset;
    probe->last_offset = MAX(probe->last_offset, delivery->offset);
    delivery_free(delivery);
    return true;
}

static bool wait_for_end(struct probe *probe, const struct queue_info *queue, struct error *error)
{
    struct connection *connection = probe->connection;
    usec end = clock_now() + (queue->messages ? FIRST_MESSAGE_TIMEOUT : EMPTY_TIMEOUT);
    while (probe->first_offset < 0 && clock_now() < end)
        if (!connection_poll(connection, end, error))
            return false;
    end = clock_now() + READ_TIMEOUT;
    while (clock_now() < MIN(connection->last_read + IDLE_TIMEOUT, end))
        if (!connection_poll(connection, connection->last_read + IDLE_TIMEOUT, error))
            return false;
    return true;
}

static bool wait_for_position(struct probe *probe, struct error *error)
{
    usec end = clock_now() + CATCH_UP_TIMEOUT;
    while (probe->last_offset + 1 < probe->position && clock_now() < end)
        if (!connection_poll(probe->connection, end, error))
            return false;
    return true;
}

static bool read_last_chunk(struct probe *probe, const struct queue_info *queue, usec deadline,
                            struct error *error)
{
    struct connection *connection = probe->connection;
    amqp_table_entry_t offset = {amqp_cstring_bytes("x-stream-offset"),
                                 {AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes("last")}};
    amqp_basic_consume_t request = {.queue = amqp_cstring_bytes(queue->name),
                                    .consumer_tag = amqp_cstring_bytes("probe"),
                                    .arguments = {1, &offset}};
    if (!connection_call(connection, AMQP_BASIC_QOS_METHOD,
                         &(amqp_basic_qos_t){.prefetch_count = UINT16_MAX}, deadline, error) ||
        !connection_call(connection, AMQP_BASIC_CONSUME_METHOD, &request, deadline, error))
        return false;
    return probe->position ? wait_for_position(probe, error) : wait_for_end(probe, queue, error);
}

bool stream_probe_end(struct stream *stream, struct connection *connection,
                      const struct queue_info *queue, struct event_queue *event_queue, usec timeout,
                      struct error *error)
{
    enum offset_type offset_type = stream->next.offset_type;
    bool is_relative =
        (offset_type == AT_LAST || offset_type == AT_NEXT) && !stream->has_subscribed;
    bool is_resumed = offset_type == AT_OFFSET && stream->is_position_reached;
    struct probe probe = {.connection = connection,
                          .position = is_resumed ? stream->next.number : 0,
                          .first_offset = -1,
                          .last_offset = -1};
    if (!queue->created && (is_relative || probe.position)) {
        struct connection_handler handler = connection->handler;
        connection->handler =
            (struct connection_handler){.message = handle_message, .context = &probe};
        bool is_read = read_last_chunk(&probe, queue, clock_now() + timeout, error) &&
                       connection_close_channel(connection, clock_now() + timeout, error);
        connection->handler = handler;
        if (!is_read)
            return false;
    }
    if (is_relative)
        stream->resolved =
            offset_type == AT_LAST ? MAX(probe.first_offset, 0) : probe.last_offset + 1;
    bool is_shorter =
        probe.last_offset + 1 < probe.position && (probe.last_offset >= 0 || !queue->messages);
    if (queue->created || is_shorter)
        stream_reset_position(stream, event_queue);
    return true;
}
