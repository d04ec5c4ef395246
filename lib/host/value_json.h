/* Converts the ABI's values to JSON and back without loss.
 *
 * A value becomes the plain JSON that a script expects. If that would convert back to another
 * type, a second tree of the same shape names the type. docs/messages.md has the rules.
 */
#pragma once

#include "host_error.h"
#include "plain_json.h"

/* Sets `*type` to a new reference, or to null if the result needs no type annotation. */
json_t *value_to_json(const warren_value *value, json_t **type);
/* `type` may be null. Everything that `value` points to is allocated in `arena`. */
bool value_from_json(const json_t *json, const json_t *type, struct arena *arena,
                     warren_value *value, GError **error);

json_t *base64_to_json(warren_bytes bytes);
bool base64_from_json(const json_t *json, struct arena *arena, warren_bytes *bytes, GError **error);
