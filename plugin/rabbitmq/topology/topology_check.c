#include "topology_check.h"

#include <string.h>

#include "permissions.h"

static bool check_publishing(const struct topology_context *topology,
                             struct topology_prediction *prediction, struct error *error)
{
    const struct config *config = topology->config;
    const char *key = config_get_fixed_key(config);
    if (check_publish_permission(topology->connection, config->exchange.name, key ? key : "",
                                 topology->deadline, error) ||
        connection_was_refused(topology->connection, error, AMQP_NOT_FOUND))
        return true;
    prediction->is_key_unverified = !key && broker_error_is_topic_denied(error);
    if (error->kind == ERROR_PERMANENT)
        error_set(error, ERROR_PERMANENT, "login", "this user may not publish: %s", error->text);
    return prediction->is_key_unverified;
}

/* ---- The queue ---- */

/* The other connector of a flow may need a new queue too. So this holds one, and probes again. */
static bool check_spare_capacity(const struct topology_context *topology, const char **caveat,
                                 struct error *error)
{
    struct connection *connection = topology->connection;
    struct queue_config spare = {.name = "", .type = QUEUE_CLASSIC, .temporary = true};
    struct queue_info info;
    bool is_verified;
    if (!queue_find(connection, &spare, true, topology->deadline, &info, error))
        return connection_is_up(connection);
    if (!queue_check_creation(connection, &topology->config->queue, topology->deadline,
                              &is_verified, error) &&
        broker_error_is_queue_limit(error))
        *caveat = "the limit on queues allows only this one, and the flow may need another";
    return connection_is_up(connection) &&
           queue_delete(connection, info.name, false, topology->deadline, error);
}

static bool check_creation(const struct topology_context *topology, const char **caveat,
                           struct error *error)
{
    bool is_verified;
    if (!queue_check_creation(topology->connection, &topology->config->queue, topology->deadline,
                              &is_verified, error))
        return false;
    if (!is_verified)
        *caveat = "only then does the broker check its arguments and flags";
    return *caveat || check_spare_capacity(topology, caveat, error);
}

static bool check_reading(const struct topology_context *topology, const struct queue_info *info,
                          struct error *error)
{
    if (check_read_permission(topology->connection, info->name, topology->deadline, error))
        return true;
    if (error->kind == ERROR_PERMANENT)
        error_set(error, ERROR_PERMANENT, "queue or login", "the queue \"%s\" may not be read: %s",
                  info->name, error->text);
    return false;
}

static bool check_queue(const struct topology_context *topology,
                        struct topology_prediction *prediction, const char **caveat,
                        struct error *error)
{
    const struct config *config = topology->config;
    struct queue_info *info = &prediction->queue;
    if (!topology_find_queue(topology, info, error))
        return false;
    if (info->is_hidden)
        *caveat = "the broker refuses to look it up";
    else if (config->exclusive && info->consumers)
        *caveat = "an exclusive listener waits until it is the only consumer";
    if (!info->existed && !info->created && !check_creation(topology, caveat, error))
        return false;
    return topology_bind_queue(topology, &prediction->exchange, info, error) &&
           (config->role == WARREN_OUTPUT || check_reading(topology, info, error));
}

bool topology_check(const struct topology_context *topology, struct topology_prediction *prediction,
                    struct error *error)
{
    const struct config *config = topology->config;
    *prediction = (struct topology_prediction){};
    if (!topology_find_exchange(topology, &prediction->exchange, error) ||
        (config->role == WARREN_OUTPUT && !check_publishing(topology, prediction, error)))
        return false;
    topology_report_exchange(topology, &prediction->exchange);
    const char *caveat = nullptr;
    if (config->queue.name && !check_queue(topology, prediction, &caveat, error))
        return false;
    topology_report_queue(topology, &prediction->queue, caveat);
    return true;
}

/* ---- Routing ---- */

/* The default exchange routes a message to the queue that its key names. */
static bool check_key_as_queue(const struct topology_context *topology, const char *key,
                               struct error *error)
{
    struct connection *connection = topology->connection;
    bool exists;
    if (!queue_exists(connection, key, topology->deadline, &exists, error)) {
        if (connection_is_up(connection) && error->code != AMQP_RESOURCE_LOCKED)
            step_report_unverified(topology->reporter, STEP_ROUTING, "%s", error->text);
        return connection_is_up(connection);
    }
    if (!exists)
        return error_set(error, ERROR_PERMANENT, "routing-key",
                         "there is no queue \"%s\", so every message would be unroutable", key);
    return true;
}

/* Returns null if it is certain that messages are routed. */
static const char *find_routing_caveat(const struct config *config,
                                       const struct topology_prediction *prediction,
                                       bool needs_route)
{
    const struct exchange_info *exchange = &prediction->exchange;
    if (prediction->is_key_unverified)
        return "a topic permission limits the keys that this user may publish, and the key is not "
               "fixed";
    if (needs_route)
        return "AMQP cannot show whether a message reaches a queue; one that does not will fail";
    if (!exchange->existed && strcmp(exchange->type, "topic") == 0 &&
        (config->role == WARREN_OUTPUT || *config->binding_keys))
        return "the broker applies topic permissions only once the exchange exists";
    if (config->has_catch_all_binding && !*exchange->type)
        return "the queue is bound with the key #, and a direct exchange would route nothing to "
               "that";
    return nullptr;
}

bool topology_check_routing(const struct topology_context *topology,
                            const struct topology_prediction *prediction, struct error *error)
{
    const struct config *config = topology->config;
    const char *key = config_get_fixed_key(config);
    bool has_destination =
        *config->exchange.name || settings_is_given(&config->settings, "routing-key");
    bool needs_route = has_destination && !config->queue.name &&
                       settings_get_number(&config->settings, "mandatory");
    if (needs_route && key && !*config->exchange.name)
        return check_key_as_queue(topology, key, error);
    const char *caveat = find_routing_caveat(config, prediction, needs_route);
    if (caveat)
        step_report_unverified(topology->reporter, STEP_ROUTING, "%s", caveat);
    return true;
}
