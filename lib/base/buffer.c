#include "buffer.h"

#include <stdlib.h>
#include <string.h>

#include "macros.h"

/* One large message must not pin its memory for the rest of a connection's life. */
enum { MAX_IDLE_CAPACITY = 2 << 20 };

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->bytes && buffer->capacity - buffer->end >= size)
        return buffer->bytes + buffer->end;

    size_t used_size = buffer_get_size(buffer);
    if (buffer->bytes && buffer->start) {
        memmove(buffer->bytes, buffer->bytes + buffer->start, used_size);
        buffer->start = 0;
        buffer->end = used_size;
    }
    if (!buffer->bytes || buffer->capacity - used_size < size) {
        size_t capacity = used_size + MAX(size, used_size) + 256;
        char *bytes = realloc(buffer->bytes, capacity);
        if (!bytes) {
            buffer->failed = true;
            return nullptr;
        }
        buffer->bytes = bytes;
        buffer->capacity = capacity;
    }
    return buffer->bytes + buffer->end;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *destination = buffer_reserve(buffer, size);
    if (destination && size) {
        memcpy(destination, data, size);
        buffer->end += size;
    }
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->start += size;
    if (buffer->start < buffer->end)
        return;
    buffer->start = buffer->end = 0;
    if (buffer->capacity > MAX_IDLE_CAPACITY && !buffer->failed)
        buffer_release(buffer);
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){};
}
