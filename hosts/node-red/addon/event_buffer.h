/* Implements warren_host. Each callback only serializes an event, and JavaScript reads the events
 * after the plugin's function has returned. The exception is record_bindings, which needs a result
 * and so calls JavaScript directly.
 */
#pragma once

#include "napi_helpers.h"

struct event_buffer {
    warren_host host;
    struct buffer events;

    /* These are set only during the plugin's open(). */
    const char *position; /* the stored stream position; empty if there is none */
    napi_env env;
    napi_value on_bindings;

    struct arena stale_bindings; /* holds the last result of record_bindings */
    /* JavaScript identifies a pending run by its slot index, and so never holds a pointer. */
    struct run_slot *slots;
    uint32_t slot_count, first_free_slot;
};

void event_buffer_init(struct event_buffer *buffer);
void event_buffer_release(struct event_buffer *buffer);

/* Frees `slot` and returns its run, or null if it has none. */
warren_run *event_buffer_take_run(struct event_buffer *buffer, uint32_t slot);
