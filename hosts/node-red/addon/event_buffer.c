#include "event_buffer.h"

#include <stdlib.h>
#include <string.h>

#include "abi.h"

/* An event is its type, one numeric argument, and the fields that its callback writes.
 * lib/events.js reads them. */
enum event_type { BAD_SETTING = 1, LOG, STATE, STEP, RUN, EXPIRED, SENT, POSITION, UNBOUND };

struct run_slot {
    warren_run *run;
    uint32_t next_free; /* `slot_count` at the end of the free list */
};

static struct buffer *begin_event(struct event_buffer *buffer, enum event_type type,
                                  uint32_t argument)
{
    write_number(&buffer->events, type);
    write_number(&buffer->events, argument);
    return &buffer->events;
}

static void on_bad_setting(void *context, int64_t index, const char *name, const char *message)
{
    struct buffer *event = begin_event(context, BAD_SETTING, (uint32_t)(index + 1));
    write_text(event, name);
    write_text(event, message);
}

static void on_log(void *context, uint32_t level, const char *text)
{
    write_text(begin_event(context, LOG, level), text);
}

static void on_state(void *context, uint32_t state, const char *detail)
{
    write_text(begin_event(context, STATE, state), detail);
}

static void on_step(void *context, const warren_step *plugin_step)
{
    warren_step step;
    abi_read(&step, sizeof step, plugin_step);
    enum { STEP_UNVERIFIED = WARREN_STEP_SKIPPED + 1 };
    bool is_unverified = step.flags & WARREN_STEP_UNVERIFIED;
    struct buffer *event =
        begin_event(context, STEP, is_unverified ? STEP_UNVERIFIED : step.result);
    write_text(event, step.name);
    write_text(event, step.detail);
    write_text(event, step.setting);
    uint32_t setting_count = 0;
    while (step.settings && step.settings[setting_count])
        setting_count++;
    write_number(event, setting_count);
    for (uint32_t i = 0; i < setting_count; i++)
        write_text(event, step.settings[i]);
}

static const char *on_load_position(void *context)
{
    const struct event_buffer *buffer = context;
    return buffer->position && *buffer->position ? buffer->position : nullptr;
}

static void on_save_position(void *context, const char *position)
{
    write_text(begin_event(context, POSITION, 0), position);
}

static const char *const *on_record_bindings(void *context, const char *const *bindings)
{
    struct event_buffer *buffer = context;
    napi_value function = buffer->on_bindings, result;
    if (!function)
        return nullptr;
    napi_value argument = create_string_array(buffer->env, bindings);
    if (!argument ||
        napi_call_function(buffer->env, function, function, 1, &argument, &result) != napi_ok)
        return nullptr;
    arena_release(&buffer->stale_bindings);
    return copy_string_array(buffer->env, result, &buffer->stale_bindings);
}

static void on_forget_binding(void *context, const char *binding)
{
    write_text(begin_event(context, UNBOUND, 0), binding);
}

static const void *get_extension(void *, const char *id)
{
    static const warren_host_bindings bindings = {.size = sizeof bindings,
                                                  .record_bindings = on_record_bindings,
                                                  .forget_binding = on_forget_binding};
    return strcmp(id, WARREN_HOST_BINDINGS) == 0 ? &bindings : nullptr;
}

static bool grow_slots(struct event_buffer *buffer)
{
    uint32_t count = 2 * buffer->slot_count + 1;
    struct run_slot *slots = reallocarray(buffer->slots, count, sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t i = buffer->slot_count; i < count; i++)
        slots[i] = (struct run_slot){.next_free = i + 1};
    buffer->slots = slots;
    buffer->slot_count = count;
    return true;
}

static uint32_t on_run(void *context, warren_run *run)
{
    struct event_buffer *buffer = context;
    uint32_t slot = buffer->first_free_slot;
    if (slot == buffer->slot_count && !grow_slots(buffer))
        return WARREN_LATER;
    buffer->first_free_slot = buffer->slots[slot].next_free;
    buffer->slots[slot].run = run;
    run->host_data = (void *)(uintptr_t)slot;

    struct buffer *event = begin_event(buffer, RUN, slot);
    write_number(event, run->attempt);
    write_number(event, run->batched);
    write_number(event, (uint32_t)run->count);
    for (uint64_t i = 0; i < run->count; i++)
        write_message(event, run->messages[i]);
    return WARREN_PENDING;
}

static void on_expired(void *context, warren_run *run)
{
    begin_event(context, EXPIRED, (uint32_t)(uintptr_t)run->host_data);
}

static void on_sent(void *context, const warren_outcome *outcome)
{
    struct buffer *event = begin_event(context, SENT, (uint32_t)outcome->token);
    write_number(event, outcome->outcome);
    bool has_flags = outcome->size > offsetof(warren_outcome, flags);
    write_number(event, has_flags && outcome->flags & WARREN_OUTCOME_TEMPORARY);
    write_text(event, outcome->reason);
    write_number(event, outcome->reply != nullptr);
    if (outcome->reply)
        write_message(event, outcome->reply);
}

void event_buffer_init(struct event_buffer *buffer)
{
    *buffer = (struct event_buffer){.host = {.size = sizeof buffer->host,
                                             .context = buffer,
                                             .bad_setting = on_bad_setting,
                                             .log = on_log,
                                             .state = on_state,
                                             .step = on_step,
                                             .run_workflow = on_run,
                                             .expire_run = on_expired,
                                             .sent = on_sent,
                                             .load_position = on_load_position,
                                             .save_position = on_save_position,
                                             .get_extension = get_extension}};
}

void event_buffer_release(struct event_buffer *buffer)
{
    arena_release(&buffer->stale_bindings);
    buffer_release(&buffer->events);
    free(buffer->slots);
}

warren_run *event_buffer_take_run(struct event_buffer *buffer, uint32_t slot)
{
    warren_run *run = slot < buffer->slot_count ? buffer->slots[slot].run : nullptr;
    if (run) {
        buffer->slots[slot] = (struct run_slot){.next_free = buffer->first_free_slot};
        buffer->first_free_slot = slot;
    }
    return run;
}
