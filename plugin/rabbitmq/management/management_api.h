/* Reads RabbitMQ's management API through the host, with the login of the connection. */
#pragma once

#include <jansson.h>

#include "reconnector.h"

/* Requests RESOURCE/VHOST/NAME followed by `suffix`, such as a query, within `connect-timeout`.
 * `name` may be null. The connection of `reconnector`, if it is open, is polled meanwhile.
 *
 * Returns a new reference. After a failure it returns null, and `error->code` is the HTTP status.
 */
json_t *management_get(struct reconnector *reconnector, const char *resource, const char *name,
                       const char *suffix, struct error *error);

/* Returns the string `key` of `object`, or "". */
static inline const char *management_get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
