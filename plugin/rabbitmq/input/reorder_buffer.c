#include "reorder_buffer.h"

#include "prefetch_estimator.h"

/* More than an ordered input ever holds, and so more than it can have left to be redelivered. */
enum { MAX_COUNT = 2 * UINT16_MAX, MAX_BYTES = 4 * PREFETCH_WINDOW_BYTES };

void reorder_buffer_init(struct reorder_buffer *buffer)
{
    *buffer = (struct reorder_buffer){};
    list_init(&buffer->deliveries);
}

void reorder_buffer_add(struct reorder_buffer *buffer, struct delivery *delivery)
{
    struct list *previous = buffer->deliveries.previous;
    while (previous != &buffer->deliveries &&
           delivery_from_link(previous)->earlier_deliveries < delivery->earlier_deliveries)
        previous = previous->previous;
    list_prepend(previous, &delivery->task.job.link);
    buffer->count++;
    buffer->bytes += delivery->task.size_bytes;
}

bool reorder_buffer_is_full(const struct reorder_buffer *buffer)
{
    return buffer->count >= MAX_COUNT || buffer->bytes >= MAX_BYTES;
}

void reorder_buffer_flush(struct reorder_buffer *buffer, struct list *deliveries)
{
    list_splice(deliveries, &buffer->deliveries);
    reorder_buffer_init(buffer);
}
