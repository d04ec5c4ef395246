/* A message that results from a run, and what remains to be done with it. A list of these is the
 * run's `memo` (retry state), so that a retry neither reruns the workflow nor repeats a publish
 * that is confirmed. A memo never leaves the process. */
#pragma once

#include <glib.h>

#include "value.h"

enum result_kind : uint8_t {
    RESULT_FORWARDED, /* the run's message itself; `message` is unused */
    RESULT_REPLY,     /* a message for every output, which is also a reply */
    RESULT_ADDRESSED, /* a message for one output */
    RESULT_OF_BATCH,  /* it belongs to no single message of its batch */
};

struct result_message {
    warren_message message;
    enum result_kind kind;
    uint32_t output_mask; /* bit N is set until output N has confirmed it */
};

/* Returns false if out of memory. */
[[nodiscard]] bool memo_append(GString *memo, const struct result_message *result_message);
size_t memo_count_messages(warren_bytes memo);
/* Removes the first message from `memo`. The result points into `memo` and into `arena`, whose
 * `failed` is set if out of memory. */
struct result_message memo_take_message(warren_bytes *memo, struct arena *arena);
