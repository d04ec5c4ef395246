/* General macros. */
#pragma once

#define UTF8_BOM "\xEF\xBB\xBF"

#include <stddef.h>

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#ifndef MIN /* GLib has the same two */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* States an invariant. A plugin must not abort its host, so only test builds check it. */
#ifdef WARREN_ASSERTIONS
#include <assert.h>
#define ASSERT(condition) assert(condition)
#else
#define ASSERT(condition) ((void)sizeof(!(condition)))
#endif
