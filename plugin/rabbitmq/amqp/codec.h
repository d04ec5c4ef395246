/* rabbitmq-c, of which only the codec is used: its blocking calls can hang without limit. */
#pragma once

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/framing.h>
#else
#include <amqp.h>
#include <amqp_framing.h>
#endif

#include <warren/plugin.h>

/* Names, keys and text properties. rabbitmq-c does not always check this limit itself. */
enum { SHORT_STRING_MAX = 255 };

static inline amqp_bytes_t to_amqp(warren_bytes bytes)
{
    return (amqp_bytes_t){.len = bytes.size, .bytes = (void *)(bytes.data ? bytes.data : "")};
}

static inline warren_bytes from_amqp(amqp_bytes_t bytes)
{
    return (warren_bytes){.data = bytes.bytes, .size = bytes.len};
}

static inline uint64_t read_big_endian(const char *bytes, int width)
{
    uint64_t number = 0;
    for (int i = 0; i < width; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return number;
}

static inline void write_big_endian(char *bytes, int width, uint64_t number)
{
    for (int i = width - 1; i >= 0; i--, number >>= 8)
        bytes[i] = (char)(number & 0xFF);
}
