/* The file $WARREN_FAILED, in which a batch's command names the messages that failed. It has a
 * real path, so the command may close or reuse any descriptor, and may replace the file. */
#pragma once

#include <glib.h>

#include "value.h"

/* Creates an empty file and returns its path. Returns null and sets errno on failure. */
char *batch_report_create(void);
/* Deletes the file and frees `path`. */
void batch_report_remove(char *path);
/* Applies the report to `result`, the successful result of a batch of `message_count` messages.
 * What `result` then points to is in `arena`. */
void batch_report_apply(const char *path, uint64_t message_count, struct arena *arena,
                        warren_result *result);
