#include "ack_window.h"

void ack_slot_init(struct ack_slot *slot, uint64_t tag)
{
    list_init(&slot->outstanding);
    list_init(&slot->finished);
    slot->tag = tag;
}

void ack_window_init(struct ack_window *window)
{
    list_init(&window->outstanding);
    list_init(&window->finished);
}

void ack_window_add(struct ack_window *window, struct ack_slot *slot)
{
    list_append(&window->outstanding, &slot->outstanding);
}

void ack_window_finish(struct ack_window *window, struct ack_slot *slot)
{
    if (!ack_slot_is_void(slot))
        list_append(&window->finished, &slot->finished);
}

bool ack_window_withdraw(struct ack_slot *slot)
{
    bool was_valid = !ack_slot_is_void(slot);
    list_remove(&slot->outstanding);
    list_remove(&slot->finished);
    return was_valid;
}

bool ack_window_next(struct ack_window *window, struct ack *ack)
{
    uint64_t covered_count = 0;
    list_for_each (node, &window->outstanding) {
        struct ack_slot *lowest = CONTAINER_OF(node, struct ack_slot, outstanding);
        if (list_is_empty(&lowest->finished))
            break;
        *ack = (struct ack){.tag = lowest->tag, .multiple = ++covered_count > 1};
        ack_window_withdraw(lowest);
    }
    if (covered_count || list_is_empty(&window->finished))
        return covered_count;

    struct ack_slot *slot = CONTAINER_OF(window->finished.next, struct ack_slot, finished);
    *ack = (struct ack){.tag = slot->tag, .multiple = false};
    return ack_window_withdraw(slot);
}

void ack_window_clear(struct ack_window *window)
{
    list_for_each (node, &window->outstanding)
        ack_window_withdraw(CONTAINER_OF(node, struct ack_slot, outstanding));
}
