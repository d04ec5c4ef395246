#include "policy.h"

#include "value.h"

/* By default, the broker collects statistics every 5 s. */
constexpr usec STATISTICS_TIMEOUT = 8 * SECOND;
constexpr usec STATISTICS_POLL_INTERVAL = 250 * MILLISECOND;

/* Without statistics the answer is current, but not every version then includes the policy. With
 * them, it is missing for a queue that is new. */
json_t *policy_get_queue(struct reconnector *reconnector, const char *name, struct error *error)
{
    usec deadline = clock_now() + STATISTICS_TIMEOUT;
    for (unsigned attempt = 0; clock_now() < deadline; attempt++) {
        if (attempt > 1 && !connection_run_until(&reconnector->connection,
                                                 clock_now() + STATISTICS_POLL_INTERVAL, error))
            return nullptr;
        json_t *queue = management_get(reconnector, "queues", name,
                                       attempt ? "" : "?disable_stats=true", error);
        if (!queue || json_object_get(queue, "effective_policy_definition"))
            return queue;
        json_decref(queue);
    }
    error_set(error, ERROR_TRANSIENT, "management-url",
              "the management API reports no policy for %s", name);
    return nullptr;
}

int64_t policy_get_delivery_limit(const struct connection *connection, const json_t *queue)
{
    const json_t *limits[] = {
        json_object_get(json_object_get(queue, "effective_policy_definition"), "delivery-limit"),
        json_object_get(json_object_get(queue, "arguments"), "x-delivery-limit")};
    bool has_default = connection->server_major >= 4 && !limits[0] && !limits[1];
    int64_t lowest = has_default ? DEFAULT_DELIVERY_LIMIT : NO_DELIVERY_LIMIT;
    for (size_t i = 0; i < LENGTH(limits); i++)
        if (json_is_integer(limits[i]))
            lowest =
                MIN(lowest, normalize_delivery_limit(connection, json_integer_value(limits[i])));
    return lowest;
}

bool policy_apply_delivery_limit(struct reconnector *reconnector, struct queue_info *info,
                                 struct error *error)
{
    if (!reconnector->config->broker.management_url || !queue_may_be_quorum(info))
        return true;
    json_auto_t *queue = policy_get_queue(reconnector, info->name, error);
    if (!queue) {
        if (error->kind == ERROR_CANCELLED || !connection_is_up(&reconnector->connection))
            return false;
        event_queue_log(reconnector->event_queue, WARREN_LOG_WARNING,
                        "the true delivery limit of %s is unknown: %s", info->name, error->text);
        return true;
    }
    enum queue_type type =
        queue_type_from_name(bytes_from_string(management_get_text(queue, "type")));
    if (type == QUEUE_CLASSIC || type == QUEUE_QUORUM)
        info->type = type;
    /* An unlimited queue keeps the default threshold, so that a poison message is still parked. */
    int64_t limit = policy_get_delivery_limit(&reconnector->connection, queue);
    if (type == QUEUE_QUORUM && limit != NO_DELIVERY_LIMIT)
        info->delivery_limit = limit;
    return true;
}
