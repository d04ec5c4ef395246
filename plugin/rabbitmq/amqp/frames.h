/* Splits bytes into AMQP frames, and writes frames into a buffer, so that one write sends many. */
#pragma once

#include "buffer.h"
#include "codec.h"

enum {
    FRAME_OVERHEAD = 8,
    FRAME_MAX = 128 << 10, /* the largest that we write */
    /* The largest that we read. Brokers exceed the agreed size with other senders' headers. */
    FRAME_LIMIT = 16 << 20,
    CONTENT_PREAMBLE = 12, /* class, weight and body size, before a header frame's properties */
};

/* rabbitmq-c 0.11 lacks these two methods. */
enum { UPDATE_SECRET_METHOD = 0x000A0046, UPDATE_SECRET_OK_METHOD = 0x000A0047 };

struct frame {
    uint8_t type;
    uint16_t channel;
    warren_bytes payload;
};

enum frame_status { FRAME_WHOLE, FRAME_PARTIAL, FRAME_MALFORMED };

/* Reads the frame at the start of `bytes`. It takes FRAME_OVERHEAD more than its payload. */
enum frame_status frame_split(warren_bytes bytes, struct frame *frame);
/* Only for methods that a broker sends to a client. The result lies in the pool and the frame. */
bool frame_decode_method(const struct frame *frame, amqp_pool_t *pool, amqp_method_t *method);

/* On failure, these set `out->failed`. */
void frames_put(struct buffer *out, uint8_t type, uint16_t channel, warren_bytes payload);
void frames_put_method(struct buffer *out, uint16_t channel, amqp_method_number_t id,
                       const void *arguments);
void frames_put_update_secret(struct buffer *out, warren_bytes secret);
/* The size of a method frame's payload, written to `buffer`; negative if it does not fit. */
int frame_encode_method(amqp_method_number_t id, const void *arguments, char *buffer, size_t size);
