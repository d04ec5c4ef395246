/* The record of restores and deletions: JSON Lines in the state directory, which are only appended.
 */
#pragma once

#include <jansson.h>

#include "host_error.h"

#define HISTORY_FILE "history.jsonl"

/* Durably appends `record`, after adding the "time" and the "user". */
bool history_append(json_t *record, GError **error);
