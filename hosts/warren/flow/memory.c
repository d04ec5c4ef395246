#include "memory.h"

/* Doubling a buffer of the maximum body size would need twice that much address space. */
enum { MAX_SPARE_CAPACITY = 16 << 20 };

const warren_result DONE_RESULT = {.size = sizeof(warren_result), .verdict = WARREN_DONE};
const warren_result OUT_OF_MEMORY_RESULT = {
    .size = sizeof(warren_result), .verdict = WARREN_LATER, .reason = "out of memory"};

bool try_reserve(GString *text, size_t size)
{
    size_t required_size = text->len + size + 1;
    if (required_size <= text->allocated_len)
        return true;
    size_t capacity = required_size + MIN(text->len, MAX_SPARE_CAPACITY);
    char *reallocated = g_try_realloc(text->str, capacity);
    if (!reallocated)
        return false;
    text->str = reallocated;
    text->allocated_len = capacity;
    return true;
}

bool try_reserve_for_run(GString *text, const warren_run *run, bool json)
{
    size_t size = 0;
    for (uint64_t i = 0; i < run->count; i++)
        size += run->messages[i]->body.size + 1;
    return try_reserve(text, json ? size + size / 2 : size);
}

static void copy_members(struct arena *arena, warren_result *result)
{
    if (result->reason)
        result->reason = arena_copy_string(arena, result->reason);
    if (result->reply.data)
        result->reply.data = arena_copy(arena, result->reply.data, result->reply.size);
    if (!result->message_count)
        return;
    warren_message *messages = arena_alloc(arena, result->message_count, sizeof *messages);
    for (uint64_t i = 0; messages && i < result->message_count; i++)
        message_copy(arena, &result->messages[i], &messages[i]);
    result->messages = messages;
}

warren_result *copy_result(struct arena *arena, const warren_run *run, const warren_result *result)
{
    uint64_t each_count = result->each ? run->count : 0;
    warren_result *copy = arena_alloc(arena, 1 + each_count, sizeof *copy);
    if (!copy)
        return nullptr;
    *copy = *result;
    copy->each = result->each ? copy + 1 : nullptr;
    copy_members(arena, copy);
    for (uint64_t i = 0; i < each_count; i++) {
        copy[1 + i] = result->each[i];
        copy_members(arena, &copy[1 + i]);
    }
    return arena->failed ? nullptr : copy;
}
