/* A message as one JSON object: its properties, "headers", "types", and "body" or "body-base64". */
#pragma once

#include "value_json.h"

/* Returns the object without its body, for callers that store the body separately. */
json_t *message_head_to_json(const warren_message *message);
json_t *message_to_json(const warren_message *message);

/* `message->body` may point into `json`; everything else is in `arena`. `body.data` is null if
 * `json` has no body. */
bool message_from_json(const json_t *json, struct arena *arena, warren_message *message,
                       GError **error);

/* Appends `json` as one line without an LF. `ascii` escapes non-ASCII characters, for terminals. */
void append_json(GString *out, const json_t *json, bool ascii);
/* Appends the message_to_json() form. `head` is from message_head_to_json(), and may have extra
 * members. `body` bypasses Jansson, which is several times slower per byte. */
void append_json_with_body(GString *out, const json_t *head, warren_bytes body);
