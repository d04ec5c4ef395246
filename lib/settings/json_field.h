/* Reads a field of a JSON body. Jansson parses it; since that rounds numbers, the text of a field
 * that is no string is then taken from the body itself. */
#pragma once

#include "arena.h"
#include "error.h"
#include "value.h"

struct json_t;

/* Returns null, with the position in `error`, unless `body` is JSON without duplicate keys. */
struct json_t *json_field_parse(warren_bytes body, struct error *error);
void json_field_release(struct json_t *root);

/* `root` is the parsed `body`, and `path` is keys and array indexes, separated by dots. Returns
 * false if there is no such field. `value` points into `root` or `body`: a string is text, null is
 * void, a number is an integer if it is one that fits, and anything else is its JSON text. */
bool json_field_find(const struct json_t *root, warren_bytes body, warren_bytes path,
                     warren_value *value);
