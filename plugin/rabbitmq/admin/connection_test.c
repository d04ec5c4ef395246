/* Implements test_connection and declare, which verify or create the same topology. */
#include "admin.h"
#include "blocking_operation.h"
#include "parking_upgrade.h"
#include "policy_report.h"
#include "topology_check.h"

static enum step get_last_step(const struct config *config)
{
    return config->role == WARREN_INPUT ? STEP_PARKING : STEP_QUEUE;
}

static bool set_up_parking(struct blocking_operation *operation,
                           const struct topology_context *topology, const struct queue_info *source,
                           struct error *error)
{
    struct queue_info parking;
    bool is_usable;
    if (!parking_queue_is_expected(topology->config, source)) {
        step_report_skipped(topology->reporter, STEP_PARKING, "these settings park nothing");
        return true;
    }
    if (!parking_queue_set_up(topology, source, &parking, &is_usable, error))
        return false;
    if (topology->create && is_usable && !parking_upgrade(&operation->reconnector, &parking, error))
        return false;
    parking_queue_report(topology, &parking, is_usable, error);
    return true;
}

/* A flow has a connection for each of its input, its output and its parking, and an input has two
 * channels. So one more connection, with two channels, must be within the limits. */
static void check_connection_limits(struct blocking_operation *operation,
                                    struct connect_params params, struct step_reporter *reporter)
{
    struct connection connection;
    struct error error;
    connection_init(&connection, &operation->reconnector.poller);
    params.reporter = nullptr;
    bool is_allowed = connection_open(&connection, &params, &error);
    for (uint16_t channel = 1; is_allowed && channel <= 2; channel++) {
        connection.channel = channel;
        connection.channel_open = false;
        is_allowed = connection_call(&connection, AMQP_BASIC_QOS_METHOD, &(amqp_basic_qos_t){},
                                     params.deadline, &error);
    }
    connection_close(&connection, params.deadline);
    if (!is_allowed)
        step_report_unverified(reporter, STEP_LIMITS,
                               "a flow may need more connections or channels than it gets: %s",
                               error.text);
}

static bool test_topology(struct blocking_operation *operation, const struct connect_params *params)
{
    const struct config *config = &operation->config;
    struct step_reporter reporter = {.host = &config->host, .next = STEP_EXCHANGE};
    struct topology_context topology = {.connection = &operation->reconnector.connection,
                                        .config = config,
                                        .deadline = params->deadline,
                                        .reporter = &reporter};
    struct topology_prediction prediction;
    struct error error;
    if (!topology_check(&topology, &prediction, &error) ||
        (config->role == WARREN_INPUT &&
         !set_up_parking(operation, &topology, &prediction.queue, &error))) {
        step_report_failed(&reporter, &error, get_last_step(config));
        return false;
    }
    if (!topology_check_routing(&topology, &prediction, &error)) {
        reporter.next = STEP_ROUTING;
        step_report_failed(&reporter, &error, STEP_ROUTING);
        return false;
    }
    check_connection_limits(operation, *params, &reporter);
    if (config->broker.management_url)
        policy_report_steps(&operation->reconnector, &prediction.queue, &reporter);
    return true;
}

/* Tests every node, whereas a connector uses the first that responds. */
static bool test_nodes(struct blocking_operation *operation)
{
    const struct config *config = &operation->config;
    struct connection *connection = &operation->reconnector.connection;
    size_t count = config->broker.node_count;
    usec deadline = clock_now() + config->broker.connect_timeout;
    bool passed = true, is_topology_tested = false;
    for (size_t i = 0; i < count; i++) {
        usec now = clock_now();
        struct error error;
        struct step_reporter reporter = {.host = &config->host, .next = STEP_RESOLVE};
        struct connect_params params = {.config = config,
                                        .node = &config->broker.nodes[i],
                                        .purpose = operation->reconnector.purpose,
                                        .deadline = now + (deadline - now) / (usec)(count - i),
                                        .event_queue = &operation->event_queue,
                                        .reporter = &reporter};
        if (!connection_open(connection, &params, &error)) {
            step_report_failed(&reporter, &error,
                               is_topology_tested || i + 1 < count ? STEP_VHOST
                                                                   : get_last_step(config));
            passed = false;
        } else if (!is_topology_tested) {
            is_topology_tested = true;
            passed &= test_topology(operation, &params);
        }
        connection_close(connection, params.deadline);
    }
    return passed;
}

uint32_t test_connection(const warren_config *given, const warren_host *host)
{
    [[gnu::cleanup(blocking_operation_end)]] struct blocking_operation operation = {
        .queue_optional = true};
    uint32_t status = blocking_operation_begin(&operation, given, host, "test");
    if (status != WARREN_OK)
        return status;
    return test_nodes(&operation) ? WARREN_OK : WARREN_ERROR;
}

static bool create_topology(struct blocking_operation *operation, usec deadline,
                            struct error *error)
{
    const struct config *config = &operation->config;
    struct step_reporter reporter = {.host = &config->host, .next = STEP_EXCHANGE};
    struct topology_context topology = {.connection = &operation->reconnector.connection,
                                        .config = config,
                                        .create = true,
                                        .deadline = deadline,
                                        .reporter = &reporter};
    struct queue_info info;
    return topology_set_up(&topology, &info, error) &&
           (config->role == WARREN_OUTPUT || set_up_parking(operation, &topology, &info, error)) &&
           queue_wait_until_recorded(topology.connection, error);
}

uint32_t declare_topology(const warren_config *given, const warren_host *host)
{
    [[gnu::cleanup(blocking_operation_end)]] struct blocking_operation operation = {
        .queue_optional = true, .execute = create_topology};
    uint32_t status = blocking_operation_begin(&operation, given, host, "declare");
    struct config *config = &operation.config;
    if (status != WARREN_OK)
        return status;
    if (config->queue.temporary)
        settings_reject(&config->settings, "temporary", nullptr,
                        "such a queue would be gone as soon as it is declared");
    if (!config->queue.name && !*config->exchange.name)
        settings_reject(&config->settings, "queue", nullptr,
                        "is required, unless there is an exchange");
    return config->settings.status == WARREN_OK ? blocking_operation_run(&operation)
                                                : WARREN_BAD_SETTINGS;
}
