#include "status_json.h"

enum { MAX_DISPLAY_SIZE = 4096 };

json_t *text_to_display_json(warren_bytes text)
{
    g_autoptr(GString) escaped = g_string_new(nullptr);
    append_escaped(
        escaped, (warren_bytes){.data = text.data, .size = MIN(text.size, MAX_DISPLAY_SIZE)}, true);
    return json_sprintf("%s%s", escaped->str, text.size > MAX_DISPLAY_SIZE ? "…" : "");
}

static json_t *health_to_json(const struct flow *flow, const struct connector_instance *instance)
{
    warren_health health;
    flow_get_health(flow, instance, &health);
    return json_pack("{ss so sI sI sI sI sI sI sI sI sI}", "state", state_to_string(health.state),
                     "cause", text_to_display_json(bytes_from_string(health.cause)), "rejected",
                     (json_int_t)health.rejected, "received", (json_int_t)health.received, "done",
                     (json_int_t)health.done, "retried", (json_int_t)health.retried, "parked",
                     (json_int_t)health.parked, "confirmed", (json_int_t)health.confirmed,
                     "unconfirmed", (json_int_t)health.unconfirmed, "unfinished",
                     (json_int_t)health.unfinished, "deduplicated",
                     (json_int_t)health.deduplicated);
}

/* Sets `health` to that of the last connector that is not ready, or else of the input. */
static void get_worst_health(const struct flow *flow, warren_health *health)
{
    flow_get_health(flow, flow->config.input, health);
    for_each_connector (instance, &flow->config)
        if (instance != flow->config.input && instance->state != WARREN_READY)
            flow_get_health(flow, instance, health);
}

/* "paused" is kept for an operator's pause, so an input that is paused by an outage is "waiting".
 */
static const char *get_state(const struct supervised_flow *entry, warren_health *health)
{
    if (!entry->is_running)
        return entry->is_paused ? "paused" : entry->has_failed ? "failed" : "stopped";
    if (entry->flow.stopping)
        return "stopping";
    get_worst_health(&entry->flow, health);
    return health->state == WARREN_READY    ? "running"
           : health->state == WARREN_PAUSED ? "waiting"
                                            : state_to_string(health->state);
}

json_t *status_to_json(struct supervised_flow *entry, bool with_log)
{
    warren_health health = {.state = WARREN_READY};
    const char *state = get_state(entry, &health);
    int64_t failed_count = supervised_flow_count_failed(entry);
    json_t *status =
        json_pack("{so so ss sb sb sb ss* so? sO* sO*}", "name",
                  text_to_display_json(bytes_from_string(entry->name)), "path",
                  text_to_display_json(bytes_from_string(entry->path)), "state", state, "running",
                  entry->is_running, "stopping", entry->is_running && entry->flow.stopping,
                  "failed", entry->has_failed, "version", entry->version, "failedCount",
                  failed_count < 0 ? nullptr : json_integer(failed_count), "lastError",
                  entry->last_error, "log", with_log ? entry->log : nullptr);
    if (health.state != WARREN_READY && *health.cause)
        json_object_set_new(status, "cause", text_to_display_json(bytes_from_string(health.cause)));
    if (entry->load_error)
        json_object_set_new(status, "loadError", json_string(entry->load_error));
    for_each_connector (instance, &entry->flow.config)
        json_object_set_new(status, instance->part, health_to_json(&entry->flow, instance));
    return status;
}
