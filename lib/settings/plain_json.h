/* Converts JSON without type annotations to the ABI's values. Integers become int64 and other
 * numbers float64, so 1 and 1.0 differ. */
#pragma once

#include <jansson.h>

#include "error.h"
#include "value.h"

constexpr size_t JSON_READ_FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;

/* `depth` is the number of arrays and tables that enclose `json`. Everything that `value` points to
 * is allocated in `arena`. The text of `error` omits its subject: "is nested more than 64 deep". */
bool value_from_plain_json(const json_t *json, int depth, struct arena *arena, warren_value *value,
                           struct error *error);
