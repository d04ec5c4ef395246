/* The deduplication keys that have succeeded, by flow id. A key is stored as 128 bits of its
 * SHA-256, so each takes the same space. Times are in milliseconds. Errors are sticky: see
 * database.h. */
#pragma once

#include "database.h"

#include <warren/plugin.h>

bool keys_find(struct database *database, int64_t flow, warren_bytes key, int64_t window);
/* Also deletes expired keys from the range of the table that follows `*cursor`, and advances that.
 * `*cursor` may start at 0. */
void keys_record(struct database *database, int64_t flow, const warren_bytes *keys, uint64_t count,
                 int64_t window, int64_t *cursor);
