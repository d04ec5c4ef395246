/* Restores the order of a quorum queue's redelivered messages. It does no I/O and reads no clock.
 *
 * A quorum queue delivers requeued messages first, in the order in which they came back. So if a
 * consumer takes only some of them and then stops, those go behind the others. An ordered input
 * therefore fetches all redelivered messages before it runs any. It also sorts them, since an
 * earlier message has been delivered at least as often as a later one.
 */
#pragma once

#include "delivery.h"

struct reorder_buffer {
    struct list deliveries; /* in their original order */
    uint32_t count;
    uint64_t bytes;
};

void reorder_buffer_init(struct reorder_buffer *buffer);
void reorder_buffer_add(struct reorder_buffer *buffer, struct delivery *delivery);
/* Returns true if `buffer` has reached its count or byte limit. */
bool reorder_buffer_is_full(const struct reorder_buffer *buffer);
/* Appends every delivery to `deliveries`. */
void reorder_buffer_flush(struct reorder_buffer *buffer, struct list *deliveries);
