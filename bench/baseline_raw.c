/* The raw baseline, which measures the broker's maximum throughput: it writes pre-encoded frames,
 * keeps acks and confirms, and does no other work. workload.h describes the arguments. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"
#include "macros.h"

enum { MAX_FRAME_PAYLOAD = FRAME_MAX - 8, MAX_ENCODED_SIZE = 4096 };

static char *wrap_frame(char *frame, uint8_t type, size_t payload_size)
{
    frame[0] = (char)type;
    write_big_endian(frame + 1, 2, CHANNEL);
    write_big_endian(frame + 3, 4, payload_size);
    frame[7 + payload_size] = (char)AMQP_FRAME_END;
    return frame + 8 + payload_size;
}

/* All messages are identical, so their frames are encoded once, at `start`. Returns their size. */
static size_t encode_message(char *start, const struct workload *workload)
{
    amqp_basic_publish_t method = {.routing_key = amqp_cstring_bytes(workload->queue),
                                   .mandatory = 1};
    amqp_basic_properties_t properties = client_make_properties(workload);
    write_big_endian(start + 7, 4, AMQP_BASIC_PUBLISH_METHOD);
    int size = amqp_encode_method(AMQP_BASIC_PUBLISH_METHOD, &method,
                                  (amqp_bytes_t){MAX_ENCODED_SIZE, start + 11});
    char *cursor = wrap_frame(start, AMQP_FRAME_METHOD, 4 + (size_t)size);

    write_big_endian(cursor + 7, 2, AMQP_BASIC_CLASS);
    write_big_endian(cursor + 11, 8, workload->body_size);
    size = amqp_encode_properties(AMQP_BASIC_CLASS, &properties,
                                  (amqp_bytes_t){MAX_ENCODED_SIZE, cursor + 19});
    cursor = wrap_frame(cursor, AMQP_FRAME_HEADER, 12 + (size_t)size);
    for (size_t offset = 0, chunk_size; offset < workload->body_size; offset += chunk_size) {
        chunk_size = MIN(workload->body_size - offset, MAX_FRAME_PAYLOAD);
        memcpy(cursor + 7, workload->body + offset, chunk_size);
        cursor = wrap_frame(cursor, AMQP_FRAME_BODY, chunk_size);
    }
    return (size_t)(cursor - start);
}

static void write_fully(int fd, const char *data, size_t size)
{
    while (size) {
        ssize_t written = write(fd, data, size);
        if (written < 0) {
            struct pollfd poll_fd = {.fd = fd, .events = POLLOUT};
            require(poll(&poll_fd, 1, -1) == 1 && poll_fd.revents == POLLOUT, "a writable socket");
            continue;
        }
        data += written;
        size -= (size_t)written;
    }
}

static void publish_messages(amqp_connection_state_t connection, const struct workload *workload)
{
    size_t window = client_get_window(workload);
    char *batch = calloc(window, workload->body_size + workload->body_size / 1000 +
                                     2 * (size_t)MAX_ENCODED_SIZE);
    require(batch && amqp_confirm_select(connection, CHANNEL), "confirm mode");
    size_t message_size = encode_message(batch, workload);
    for (size_t i = 1; i < window; i++)
        memcpy(batch + i * message_size, batch, message_size);

    for (size_t sent = 0, confirmed = 0; confirmed < workload->count;) {
        size_t send_limit = MIN(confirmed + window, workload->count);
        write_fully(amqp_get_sockfd(connection), batch, (send_limit - sent) * message_size);
        sent = send_limit;
        size_t delivery_tag = client_wait_for_confirm(connection);
        confirmed = MAX(confirmed, delivery_tag);
    }
    free(batch);
}

static void consume_messages(amqp_connection_state_t connection, const struct workload *workload)
{
    size_t frames_per_message =
        2 + (workload->body_size + MAX_FRAME_PAYLOAD - 1) / MAX_FRAME_PAYLOAD;
    size_t ack_batch_size = (client_get_window(workload) + 3) / 4;
    client_subscribe(connection, workload);
    for (size_t tag = 1; tag <= workload->count; tag++) {
        amqp_frame_t frame;
        for (size_t i = 0; i < frames_per_message; i++)
            require(amqp_simple_wait_frame(connection, &frame) == AMQP_STATUS_OK, "a delivery");
        if (tag % ack_batch_size == 0 || tag == workload->count)
            require(amqp_basic_ack(connection, CHANNEL, tag, true) == AMQP_STATUS_OK,
                    "basic.ack to be sent");
        amqp_maybe_release_buffers(connection);
    }
    client_unsubscribe(connection);
}

int main(int argc, char **argv)
{
    const struct workload *workload = workload_parse(argc - 1, argv + 1);
    require(workload->operation == PUBLISH || workload->operation == CONSUME, "publish or consume");
    amqp_connection_state_t connection = client_connect(workload);
    (workload->operation == PUBLISH ? publish_messages : consume_messages)(connection, workload);
    client_close(connection);
    return 0;
}
