#include "arena.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK_SIZE = 512, MAX_CHUNK_SIZE = 32 * 1024 };

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size, used;
    alignas(max_align_t) char bytes[];
};

static struct arena_chunk *add_chunk(struct arena *arena, size_t min_size)
{
    size_t default_size =
        arena->chunks ? MIN(2 * arena->chunks->size, MAX_CHUNK_SIZE) : FIRST_CHUNK_SIZE;
    size_t size = MAX(min_size, default_size);
    struct arena_chunk *chunk = malloc(sizeof *chunk + size);
    if (!chunk)
        return nullptr;
    *chunk = (struct arena_chunk){.previous = arena->chunks, .size = size};
    arena->chunks = chunk;
    return chunk;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    struct arena_chunk *chunk = nullptr;
    size_t total;
    if (!ckd_mul(&total, count, size) && total < SIZE_MAX / 4) {
        total = (total + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
        chunk = arena->chunks;
        if (!chunk || chunk->size - chunk->used < total)
            chunk = add_chunk(arena, total);
    }
    if (!chunk) {
        arena->failed = true;
        return nullptr;
    }
    chunk->used += total;
    return memset(chunk->bytes + chunk->used - total, 0, total);
}

char *arena_copy(struct arena *arena, const char *data, size_t size)
{
    char *copy = arena_alloc(arena, size + 1, 1);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

char *arena_copy_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(nullptr, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = arena_alloc(arena, size, 1);
    va_start(arguments, format);
    if (text)
        vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_release(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        free(chunk);
    }
    arena->failed = false;
}

void arena_wipe(struct arena *arena)
{
    for (struct arena_chunk *chunk = arena->chunks; chunk; chunk = chunk->previous)
        explicit_bzero(chunk->bytes, chunk->used);
    arena_release(arena);
}
