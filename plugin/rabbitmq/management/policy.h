/* The policies that apply to a queue, which only the management API shows. */
#pragma once

#include "management_api.h"
#include "queue.h"

/* Returns a new reference to the API's object for the queue `name`, which has at least the member
 * "effective_policy_definition"; or null. */
json_t *policy_get_queue(struct reconnector *reconnector, const char *name, struct error *error);
/* Returns the limit that the broker applies to `queue`, a result of policy_get_queue(). */
int64_t policy_get_delivery_limit(const struct connection *connection, const json_t *queue);

/* With management-url, sets the true type and delivery limit of what may be a quorum queue. If the
 * API fails, that is logged and `info` is unchanged. Returns false only if the connection fails. */
bool policy_apply_delivery_limit(struct reconnector *reconnector, struct queue_info *info,
                                 struct error *error);
