#include "frames.h"

#include "table.h"

enum { FRAME_HEADER_SIZE = 7, METHOD_ID_SIZE = 4 };

enum frame_status frame_split(warren_bytes bytes, struct frame *frame)
{
    if (bytes.size < FRAME_HEADER_SIZE)
        return FRAME_PARTIAL;
    *frame = (struct frame){
        .type = (uint8_t)bytes.data[0],
        .channel = (uint16_t)read_big_endian(bytes.data + 1, 2),
        .payload = {bytes.data + FRAME_HEADER_SIZE, read_big_endian(bytes.data + 3, 4)}};
    bool is_known_type = frame->type == AMQP_FRAME_HEARTBEAT ||
                         (frame->type >= AMQP_FRAME_METHOD && frame->type <= AMQP_FRAME_BODY);
    if (!is_known_type || frame->payload.size > FRAME_LIMIT)
        return FRAME_MALFORMED;
    if (bytes.size < frame->payload.size + FRAME_OVERHEAD)
        return FRAME_PARTIAL;
    return (uint8_t)frame->payload.data[frame->payload.size] == AMQP_FRAME_END ? FRAME_WHOLE
                                                                               : FRAME_MALFORMED;
}

/* Of the methods that carry a table, a broker sends only connection.start. */
static bool is_safe_to_decode(amqp_method_number_t id, warren_bytes arguments)
{
    switch (id) {
    case AMQP_CONNECTION_START_METHOD:
        return arguments.size > 2 && table_is_safe((warren_bytes){.data = arguments.data + 2,
                                                                  .size = arguments.size - 2});
    case AMQP_CONNECTION_START_OK_METHOD:
    case AMQP_EXCHANGE_DECLARE_METHOD:
    case AMQP_EXCHANGE_BIND_METHOD:
    case AMQP_EXCHANGE_UNBIND_METHOD:
    case AMQP_QUEUE_DECLARE_METHOD:
    case AMQP_QUEUE_BIND_METHOD:
    case AMQP_QUEUE_UNBIND_METHOD:
    case AMQP_BASIC_CONSUME_METHOD:
        return false;
    default:
        return true;
    }
}

bool frame_decode_method(const struct frame *frame, amqp_pool_t *pool, amqp_method_t *method)
{
    if (frame->payload.size < METHOD_ID_SIZE)
        return false;
    warren_bytes arguments = {.data = frame->payload.data + METHOD_ID_SIZE,
                              .size = frame->payload.size - METHOD_ID_SIZE};
    method->id = (amqp_method_number_t)read_big_endian(frame->payload.data, METHOD_ID_SIZE);
    method->decoded = nullptr;
    if (method->id == UPDATE_SECRET_OK_METHOD)
        return true;
    return is_safe_to_decode(method->id, arguments) &&
           amqp_decode_method(method->id, pool, to_amqp(arguments), &method->decoded) >= 0;
}

/* Adds the header and the end byte to a payload at FRAME_HEADER_SIZE past `out->end`. */
static void finish_frame(struct buffer *out, uint8_t type, uint16_t channel, size_t size)
{
    char *header = out->bytes + out->end;
    header[0] = (char)type;
    write_big_endian(header + 1, 2, channel);
    write_big_endian(header + 3, 4, size);
    header[FRAME_HEADER_SIZE + size] = (char)AMQP_FRAME_END;
    out->end += size + FRAME_OVERHEAD;
}

void frames_put(struct buffer *out, uint8_t type, uint16_t channel, warren_bytes payload)
{
    char *buffer = buffer_reserve(out, payload.size + FRAME_OVERHEAD);
    if (!buffer)
        return;
    if (payload.size)
        memcpy(buffer + FRAME_HEADER_SIZE, payload.data, payload.size);
    finish_frame(out, type, channel, payload.size);
}

int frame_encode_method(amqp_method_number_t id, const void *arguments, char *buffer, size_t size)
{
    write_big_endian(buffer, METHOD_ID_SIZE, id);
    int encoded_size = amqp_encode_method(
        id, (void *)arguments,
        (amqp_bytes_t){.len = size - METHOD_ID_SIZE, .bytes = buffer + METHOD_ID_SIZE});
    return encoded_size < 0 ? encoded_size : encoded_size + METHOD_ID_SIZE;
}

void frames_put_method(struct buffer *out, uint16_t channel, amqp_method_number_t id,
                       const void *arguments)
{
    char *buffer = buffer_reserve(out, FRAME_MAX);
    int size = buffer ? frame_encode_method(id, arguments, buffer + FRAME_HEADER_SIZE,
                                            FRAME_MAX - FRAME_OVERHEAD)
                      : -1;
    if (size < 0)
        out->failed = true;
    else
        finish_frame(out, AMQP_FRAME_METHOD, channel, (size_t)size);
}

void frames_put_update_secret(struct buffer *out, warren_bytes secret)
{
    static const char reason[] = "token renewal";
    enum { LONG_SIZE = 4, REASON_SIZE = sizeof reason - 1 };
    size_t size = METHOD_ID_SIZE + LONG_SIZE + secret.size + 1 + REASON_SIZE;
    char *frame = buffer_reserve(out, size + FRAME_OVERHEAD);
    if (!frame)
        return;
    char *payload = frame + FRAME_HEADER_SIZE;
    write_big_endian(payload, METHOD_ID_SIZE, UPDATE_SECRET_METHOD);
    write_big_endian(payload + METHOD_ID_SIZE, LONG_SIZE, secret.size);
    char *end = mempcpy(payload + METHOD_ID_SIZE + LONG_SIZE, secret.data, secret.size);
    *end++ = REASON_SIZE;
    memcpy(end, reason, REASON_SIZE);
    finish_frame(out, AMQP_FRAME_METHOD, 0, size);
}
