/* A growing queue of bytes: written at the end, consumed from the front. Zeroed is empty. */
#pragma once

#include <stddef.h>

struct buffer {
    char *bytes;
    size_t start, end, capacity;
    bool failed; /* an allocation has failed, so some bytes were not appended */
};

static inline size_t buffer_get_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

static inline char *buffer_get_data(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes + buffer->start : nullptr;
}

/* Returns space for at least `size` more bytes, or null. Add the number of bytes written to `end`.
 */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_release(struct buffer *buffer);
