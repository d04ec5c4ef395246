/* Many small allocations that are freed together. A zeroed arena is empty and costs nothing. */
#pragma once

#include <stddef.h>

#include "macros.h"

struct arena {
    struct arena_chunk *chunks;
    bool failed; /* an allocation has returned null, so one check can follow many */
};

/* Zeroed and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
/* A copy with a NUL after it. */
char *arena_copy(struct arena *arena, const char *data, size_t size);
char *arena_copy_string(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

void arena_release(struct arena *arena);
/* As arena_release, for an arena that has held a secret. */
void arena_wipe(struct arena *arena);
