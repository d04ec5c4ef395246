/* Turns finished deliveries into as few acks as is safe. It does no I/O.
 *
 * An ack with "multiple" settles every lower tag, finished or not. So one such ack covers the
 * finished deliveries below the lowest unfinished one, and those above it are acked singly.
 */
#pragma once

#include <stdint.h>

#include "list.h"

/* A member of its delivery. While it is in no window, it is void: its tag must not be sent. */
struct ack_slot {
    struct list outstanding, finished;
    uint64_t tag;
};

struct ack_window {
    struct list outstanding; /* in order of tag */
    struct list finished;
};

struct ack {
    uint64_t tag;
    bool multiple;
};

void ack_slot_init(struct ack_slot *slot, uint64_t tag);
void ack_window_init(struct ack_window *window);

void ack_window_add(struct ack_window *window, struct ack_slot *slot);
/* The slot must stay valid until ack_window_next has returned false. */
void ack_window_finish(struct ack_window *window, struct ack_slot *slot);
bool ack_window_next(struct ack_window *window, struct ack *ack);
/* Removes a delivery to reject. Returns false if it is void. Send the reject before any ack. */
bool ack_window_withdraw(struct ack_slot *slot);
/* Makes every slot void. Call it when the channel has closed. */
void ack_window_clear(struct ack_window *window);

static inline bool ack_slot_is_void(const struct ack_slot *slot)
{
    return list_is_empty(&slot->outstanding);
}
