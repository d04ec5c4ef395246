#include "outgoing_message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    METHOD_CAPACITY = 16 + 2 * SHORT_STRING_MAX,
    EXCHANGE_OFFSET = 7, /* past the method's id, a reserved number and the name's length */
};

static warren_bytes append_bytes(char **end, warren_bytes bytes)
{
    char *start = *end;
    if (bytes.size)
        *end = mempcpy(start, bytes.data, bytes.size);
    return (warren_bytes){.data = start, .size = bytes.size};
}

static bool encode_frames(const struct publish_params *params, char *buffer, warren_bytes *method,
                          warren_bytes *header, struct error *error)
{
    uint64_t body_size = params->prefix.size + params->body.size;
    if (body_size > WARREN_MAX_BODY)
        return error_set(error, ERROR_PERMANENT, nullptr, "the body is above the limit of %u MiB",
                         WARREN_MAX_BODY >> 20);
    if (params->key.size > SHORT_STRING_MAX)
        return error_set(error, ERROR_PERMANENT, nullptr, "the routing key is longer than %d bytes",
                         SHORT_STRING_MAX);
    amqp_basic_publish_t request = {.exchange = to_amqp(params->exchange),
                                    .routing_key = to_amqp(params->key),
                                    .mandatory = params->mandatory};
    int method_size =
        frame_encode_method(AMQP_BASIC_PUBLISH_METHOD, &request, buffer, METHOD_CAPACITY);

    char *content = buffer + METHOD_CAPACITY;
    write_big_endian(content, 4, (uint32_t)AMQP_BASIC_CLASS << 16);
    write_big_endian(content + 4, 8, body_size);
    int size = amqp_encode_properties(
        AMQP_BASIC_CLASS, (void *)&params->properties,
        (amqp_bytes_t){.len = params->frame_max - FRAME_OVERHEAD - CONTENT_PREAMBLE,
                       .bytes = content + CONTENT_PREAMBLE});
    if (method_size < 0 || size < 0)
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "the headers and properties do not fit one frame of %zu bytes",
                         params->frame_max);
    *method = (warren_bytes){.data = buffer, .size = (uint64_t)method_size};
    *header = (warren_bytes){.data = content, .size = CONTENT_PREAMBLE + (uint64_t)size};
    return true;
}

struct outgoing_message *outgoing_message_new(const struct publish_params *params,
                                              struct buffer *scratch, struct error *error)
{
    warren_bytes method = {}, header = {};
    char *buffer = buffer_reserve(scratch, METHOD_CAPACITY + FRAME_MAX);
    if (buffer && !encode_frames(params, buffer, &method, &header, error))
        return nullptr;
    size_t size_bytes = sizeof(struct outgoing_message) + method.size + header.size +
                        params->prefix.size + params->body.size;
    struct outgoing_message *message = buffer ? malloc(size_bytes) : nullptr;
    if (!message) {
        error_set_no_memory(error);
        return nullptr;
    }

    *message = (struct outgoing_message){.size_bytes = size_bytes};
    char *end = message->bytes;
    message->method = append_bytes(&end, method);
    message->header = append_bytes(&end, header);
    message->body = append_bytes(&end, params->prefix);
    message->body.size += append_bytes(&end, params->body).size;
    message->exchange =
        (warren_bytes){.data = message->bytes + EXCHANGE_OFFSET, .size = params->exchange.size};
    message->key = (warren_bytes){.data = message->exchange.data + params->exchange.size + 1,
                                  .size = params->key.size};
    return message;
}

void outgoing_message_free(struct outgoing_message *message)
{
    task_free(message->reply);
    free(message->reason);
    free(message);
}

void outgoing_messages_free(struct list *messages)
{
    list_for_each (node, messages)
        outgoing_message_free(outgoing_message_from_link(node));
    list_init(messages);
}

void outgoing_message_write(const struct outgoing_message *message, struct buffer *out,
                            uint16_t channel, uint32_t frame_max)
{
    uint64_t max_payload = frame_max - FRAME_OVERHEAD;
    buffer_reserve(out, message->size_bytes + message->body.size / max_payload * FRAME_OVERHEAD);
    frames_put(out, AMQP_FRAME_METHOD, channel, message->method);
    frames_put(out, AMQP_FRAME_HEADER, channel, message->header);
    for (uint64_t offset = 0; offset < message->body.size; offset += max_payload)
        frames_put(out, AMQP_FRAME_BODY, channel,
                   (warren_bytes){.data = message->body.data + offset,
                                  .size = MIN(max_payload, message->body.size - offset)});
}

void outgoing_message_set_outcome(struct outgoing_message *message, uint32_t outcome,
                                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(message->reason);
    if (vasprintf(&message->reason, format, arguments) < 0)
        message->reason = nullptr;
    va_end(arguments);
    message->outcome = outcome;
}
