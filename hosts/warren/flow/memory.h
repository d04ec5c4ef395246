/* Allocations whose size depends on a message. Unlike GLib's, they report failure and do not
 * abort. */
#pragma once

#include <glib.h>

#include "value.h"

extern const warren_result DONE_RESULT;
/* The result after a failed allocation: WARREN_LATER, since the message is not the cause. */
extern const warren_result OUT_OF_MEMORY_RESULT;

/* Reserves capacity for `size` more bytes in `text`. Returns false if out of memory. */
[[nodiscard]] bool try_reserve(GString *text, size_t size);
/* Like try_reserve(), for one line per message of `run`. With `json`, the size is an estimate. */
[[nodiscard]] bool try_reserve_for_run(GString *text, const warren_run *run, bool json);
/* Returns a deep copy in `arena` of `result`, a result of `run`, or null if out of memory. */
warren_result *copy_result(struct arena *arena, const warren_run *run, const warren_result *result);
