/* The status of a supervised flow as JSON, for `warren status` and the console. */
#pragma once

#include "supervisor.h"

/* Returns `text`, which may be any bytes, as an escaped and truncated JSON string. */
json_t *text_to_display_json(warren_bytes text);

/* Returns {"name", "path", "state", "running", "stopping", "failed", "version"}, and where they
 * apply "cause", "failedCount", "loadError", "lastError", "log" and the health of each connector by
 * its part. */
json_t *status_to_json(struct supervised_flow *entry, bool with_log);
