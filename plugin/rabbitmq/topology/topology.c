#include "topology.h"

#include <stdio.h>

#include "permissions.h"
#include "table.h"
#include "value.h"

/* ---- The exchange ---- */

bool topology_find_exchange(const struct topology_context *topology, struct exchange_info *info,
                            struct error *error)
{
    const struct config *config = topology->config;
    *info = (struct exchange_info){.existed = true};
    bool needs_type = topology->reporter || config->has_catch_all_binding ||
                      (config->role == WARREN_OUTPUT && config->queue.name);
    return !*config->exchange.name || exchange_find(topology->connection, config, topology->create,
                                                    needs_type, topology->deadline, info, error);
}

static const char *describe_missing_object(bool is_created)
{
    return is_created ? "was created" : "does not exist yet, and will be created";
}

void topology_report_exchange(const struct topology_context *topology,
                              const struct exchange_info *info)
{
    const struct exchange_config *exchange = &topology->config->exchange;
    const char *type = *info->type ? info->type : "of unknown type";
    struct step_reporter *reporter = topology->reporter;
    if (!*exchange->name)
        step_report_skipped(reporter, STEP_EXCHANGE, "the default exchange is always there");
    else if (info->is_hidden)
        step_report_unverified(reporter, STEP_EXCHANGE, "this user may not look %s up",
                               exchange->name);
    else if (info->existed)
        step_report_passed(reporter, STEP_EXCHANGE, "%s (%s) exists%s", exchange->name, type,
                           info->verified ? "" : "; used as it is, unverified");
    else if (!info->created && (exchange->arguments.count || strncmp(type, "x-", 2) == 0))
        step_report_unverified(reporter, STEP_EXCHANGE,
                               "%s (%s) %s; only then does the broker check its arguments",
                               exchange->name, type, describe_missing_object(false));
    else
        step_report_passed(reporter, STEP_EXCHANGE, "%s (%s) %s", exchange->name, type,
                           describe_missing_object(info->created));
}

/* ---- The queue ---- */

bool topology_find_queue(const struct topology_context *topology, struct queue_info *info,
                         struct error *error)
{
    const struct config *config = topology->config;
    /* A temporary queue belongs to this connection, so no other program can create it. */
    bool is_creatable = config->create_missing || config->queue.temporary;
    /* One that the broker names is the only way to test the permissions on that name. */
    bool should_create = is_creatable && (topology->create || !*config->queue.name);
    if (!queue_find(topology->connection, &config->queue, should_create, topology->deadline, info,
                    error))
        return false;
    if (!info->existed && !is_creatable)
        return fail_missing_object("queue", info->name, error);
    if (config->role == WARREN_INPUT && info->type == QUEUE_STREAM &&
        config->queue.type != QUEUE_STREAM)
        return error_set(error, ERROR_PERMANENT, "queue-type",
                         "\"%s\" is a stream: set queue-type to stream, so that a position is kept",
                         info->name);
    if (config->exclusive && info->type == QUEUE_QUORUM)
        return error_set(error, ERROR_PERMANENT, "exclusive",
                         "\"%s\" is a quorum queue, and those ignore exclusive", info->name);
    return true;
}

void topology_report_queue(const struct topology_context *topology, const struct queue_info *info,
                           const char *caveat)
{
    const struct config *config = topology->config;
    if (!config->queue.name) {
        step_report_skipped(topology->reporter, STEP_QUEUE, "no queue is named");
        return;
    }
    const char *type = queue_type_to_string(info->type);
    char risk[256] = "", status[ERROR_TEXT_SIZE];
    if (config->execution.order != ORDER_NONE && queue_may_be_quorum(info) &&
        !config->broker.management_url)
        snprintf(
            risk, sizeof risk,
            "; at risk: with order-by, a redelivered message of a quorum queue is parked after "
            "%u redeliveries and not before, so a policy's lower delivery limit would delete it",
            queue_get_parking_threshold(info));
    if (info->is_hidden)
        snprintf(status, sizeof status, "%s is assumed to exist", info->name);
    else if (info->existed)
        snprintf(status, sizeof status, "%s (%s) exists; messages: %u, consumers: %u", info->name,
                 info->verified ? type : "used as it is, unverified", info->messages,
                 info->consumers);
    else
        snprintf(status, sizeof status, "%s (%s) %s",
                 *config->queue.name ? info->name : "a temporary queue",
                 info->type == QUEUE_UNKNOWN ? "of the broker's default type" : type,
                 describe_missing_object(topology->create));
    if (caveat)
        step_report_unverified(topology->reporter, STEP_QUEUE, "%s; %s%s", status, caveat, risk);
    else
        step_report_passed(topology->reporter, STEP_QUEUE, "%s%s", status, risk);
}

/* ---- Bindings ---- */

/* The key of a binding to a consistent-hash exchange is a weight, and selects no messages. */
static const char *get_binding_key(const struct config *config,
                                   const struct exchange_info *exchange, const char *key)
{
    bool is_weight_given = config->role == WARREN_INPUT && !config->has_catch_all_binding;
    return strcmp(exchange->type, "x-consistent-hash") == 0 && !is_weight_given ? "1" : key;
}

static bool add_binding(const struct topology_context *topology, const char *queue, const char *key,
                        struct error *error)
{
    const struct config *config = topology->config;
    if (!topology->create)
        return check_bind_permission(topology->connection, queue, config->exchange.name, key,
                                     topology->deadline, error);
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    amqp_queue_bind_t request = {.queue = amqp_cstring_bytes(queue),
                                 .exchange = amqp_cstring_bytes(config->exchange.name),
                                 .routing_key = amqp_cstring_bytes(key)};
    return table_from_fields(config->binding_arguments, &arena, &request.arguments, error) &&
           connection_call(topology->connection, AMQP_QUEUE_BIND_METHOD, &request,
                           topology->deadline, error);
}

bool topology_bind_queue(const struct topology_context *topology,
                         const struct exchange_info *exchange, const struct queue_info *queue,
                         struct error *error)
{
    const struct config *config = topology->config;
    if (config->has_catch_all_binding && strcmp(exchange->type, "direct") == 0)
        return error_set(error, ERROR_PERMANENT, "routing-key",
                         "\"%s\" is a direct exchange, so binding the queue needs a fixed key",
                         config->exchange.name);
    for (const char **key = config->binding_keys; *key; key++) {
        if (add_binding(topology, topology_get_queue_name(config, queue),
                        get_binding_key(config, exchange, *key), error))
            continue;
        if (error->kind == ERROR_PERMANENT)
            error_set(error, ERROR_PERMANENT,
                      broker_error_is_topic_denied(error) ? "routing-key or login"
                                                          : "exchange or login",
                      "cannot bind the queue (if it is bound already, name only the %s): %s",
                      config->role == WARREN_INPUT ? "queue" : "exchange", error->text);
        return false;
    }
    return true;
}

bool topology_set_up(const struct topology_context *topology, struct queue_info *info,
                     struct error *error)
{
    struct exchange_info exchange;
    *info = (struct queue_info){};
    if (!topology_find_exchange(topology, &exchange, error))
        return false;
    topology_report_exchange(topology, &exchange);
    if (topology->config->queue.name && !(topology_find_queue(topology, info, error) &&
                                          topology_bind_queue(topology, &exchange, info, error)))
        return false;
    topology_report_queue(topology, info,
                          info->is_hidden ? "the broker refuses to look it up" : nullptr);
    return true;
}
