#include "parking_queue.h"

#include "permissions.h"
#include "value.h"

void parking_queue_config_init(struct parking_queue_config *queue_config,
                               const struct config *config, enum queue_type source_type)
{
    bool is_replicated = queue_type_is_replicated(source_type);
    warren_field *arguments = queue_config->arguments;
    uint32_t count = 0;
    arguments[count++] =
        make_field("x-overflow", value_from_text(bytes_from_string("reject-publish")));
    if (is_replicated)
        arguments[count++] =
            make_field("x-delivery-limit", value_from_integer(WARREN_INT64, INT32_MAX));
    uint32_t plain_count = count;
    arguments[count++] =
        make_field("x-dead-letter-exchange", value_from_text(bytes_from_string("")));
    arguments[count++] = make_field("x-dead-letter-routing-key",
                                    value_from_text(bytes_from_string(config->restore_queue)));
    if (is_replicated)
        arguments[count++] = make_field("x-dead-letter-strategy",
                                        value_from_text(bytes_from_string("at-least-once")));
    queue_config->queue =
        (struct queue_config){.name = config->parking_queue,
                              .type = is_replicated ? QUEUE_QUORUM : QUEUE_CLASSIC,
                              .durable = true,
                              .needs_exact_type = true,
                              .arguments = {arguments, count},
                              .dead_letter_argument_count = count - plain_count};
}

bool parking_queue_is_expected(const struct config *config, const struct queue_info *source)
{
    return config->parking_queue &&
           ((config->execution.synchronous && config->on_failure == FAILURE_PARK) ||
            queue_may_delete(source));
}

static bool create_restore_queue(const struct topology_context *topology,
                                 struct queue_config queue_config, struct error *error)
{
    queue_config.name = topology->config->restore_queue;
    queue_config.arguments.count -= queue_config.dead_letter_argument_count;
    queue_config.dead_letter_argument_count = 0;
    return queue_find(topology->connection, &queue_config, true, topology->deadline,
                      &(struct queue_info){}, error);
}

static bool check_permissions(const struct topology_context *topology,
                              const struct queue_config *queue_config, struct queue_info *info,
                              struct error *error)
{
    struct connection *connection = topology->connection;
    if (!info->existed) {
        bool is_verified;
        if (!queue_check_creation(connection, queue_config, topology->deadline, &is_verified,
                                  error))
            return false;
        info->dead_letters =
            check_read_permission(connection, info->name, topology->deadline, error);
        if (!connection_is_up(connection))
            return false;
    }
    return check_publish_permission(connection, "", info->name, topology->deadline, error);
}

static bool find_parking_queue(const struct topology_context *topology,
                               const struct queue_info *source, struct queue_info *info,
                               struct error *error)
{
    struct parking_queue_config queue_config;
    parking_queue_config_init(&queue_config, topology->config, source->type);
    if (!queue_find(topology->connection, &queue_config.queue, topology->create, topology->deadline,
                    info, error))
        return false;
    if (info->verified && (!info->durable || info->auto_delete || info->type == QUEUE_STREAM))
        return error_set(error, ERROR_PERMANENT, nullptr, "it exists, but not as a durable queue");
    if (!topology->create)
        return check_permissions(topology, &queue_config.queue, info, error);
    return source->type != QUEUE_STREAM ||
           create_restore_queue(topology, queue_config.queue, error);
}

void parking_queue_report(const struct topology_context *topology, const struct queue_info *info,
                          bool is_usable, const struct error *error)
{
    if (!is_usable) {
        step_report_skipped(topology->reporter, STEP_PARKING, error->text);
        return;
    }
    const char *risk =
        info->dead_letters ? ""
        : info->verified
            ? "; at risk: it has no dead-letter exchange, so a policy's TTL, length limit or "
              "delivery limit would delete parked messages"
            : "; at risk unless it has a dead-letter exchange, which this user may not verify: a "
              "policy's TTL, length limit or delivery limit would delete parked messages";
    /* A count of 0 may only mean that the queue is busy, so it is not reported. */
    step_report_passed(topology->reporter, STEP_PARKING, "%s %s%s%.0u%s", info->name,
                       info->is_hidden ? "is assumed to exist"
                       : info->existed ? "exists"
                       : info->created ? "was created"
                                       : "will be created",
                       info->messages ? "; parked: " : "", info->messages, risk);
}

bool parking_queue_set_up(const struct topology_context *topology, const struct queue_info *source,
                          struct queue_info *info, bool *is_usable, struct error *error)
{
    *is_usable = find_parking_queue(topology, source, info, error);
    if (*is_usable)
        return true;
    if (error->kind != ERROR_PERMANENT || !connection_is_up(topology->connection))
        return false;
    error_set(
        error, ERROR_PERMANENT, nullptr,
        "cannot park in %s, so failed messages are kept and retried for ever%s (%s)",
        topology->config->parking_queue,
        queue_may_delete(source) && !source->dead_letters
            ? "; at risk: a quorum queue deletes a message that passes its delivery limit, which "
              "is 20 by default since RabbitMQ 4"
            : "",
        error->text);
    return true;
}
