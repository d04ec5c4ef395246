/* The output connector: builds messages on the host's thread, and submits them to a publisher. */
#include <stdlib.h>

#include "connector.h"
#include "output.h"
#include "output_config.h"
#include "publish_builder.h"
#include "publisher.h"
#include "send_counters.h"

struct output {
    warren_connector connector;
    struct config config;
    struct publish_builder builder;
    struct publisher *publisher; /* null once it is closing */
    struct send_counters counters;
};

static struct output *output_from_connector(warren_connector *connector)
{
    return CONTAINER_OF(connector, struct output, connector);
}

static uint32_t output_send(warren_connector *connector, const warren_message *message,
                            const warren_message *origin, uint64_t token)
{
    struct output *output = output_from_connector(connector);
    if (!output->publisher)
        return host_log_error(&output->config.host, "send was called on an output that is closing");
    if (publisher_is_full(output->publisher))
        return WARREN_FULL;

    struct error error;
    bool is_invalid;
    struct outgoing_message *outgoing =
        publish_builder_build(&output->builder, message, origin, &is_invalid, &error);
    if (!outgoing) {
        outgoing = calloc(1, sizeof *outgoing);
        if (!outgoing)
            return host_log_error(&output->config.host, "out of memory");
        outgoing_message_set_outcome(
            outgoing, error.kind == ERROR_PERMANENT ? WARREN_REFUSED : WARREN_NOT_SENT, "%s",
            error.text);
    }
    outgoing->is_invalid = is_invalid;
    outgoing->token = token;
    send_counters_add_accepted(&output->counters);
    publisher_submit(output->publisher, outgoing);
    return WARREN_OK;
}

static void report_outcomes(struct output *output, struct list *settled)
{
    const warren_host *host = &output->config.host;
    list_for_each (node, settled) {
        struct outgoing_message *outgoing = outgoing_message_from_link(node);
        warren_outcome outcome = {.size = sizeof outcome,
                                  .outcome = outgoing->outcome,
                                  .token = outgoing->token,
                                  .reason = outgoing_message_get_reason(outgoing),
                                  .reply = outgoing->reply ? &outgoing->reply->message : nullptr,
                                  .flags = outgoing->is_nacked    ? WARREN_OUTCOME_TEMPORARY
                                           : outgoing->is_invalid ? WARREN_OUTCOME_INVALID
                                                                  : 0};
        send_counters_add_outcome(&output->counters, &outcome);
        if (host->sent)
            host->sent(host->context, &outcome);
        outgoing_message_free(outgoing);
    }
}

static void collect_outcomes(void *context)
{
    struct output *output = context;
    struct list settled;
    list_init(&settled);
    publisher_collect(output->publisher, &settled);
    report_outcomes(output, &settled);
}

static uint32_t output_dispatch(warren_connector *connector)
{
    return event_queue_dispatch(&connector->event_queue, collect_outcomes,
                                output_from_connector(connector));
}

static void output_stop(warren_connector *connector, usec deadline)
{
    if (output_from_connector(connector)->publisher)
        publisher_stop(output_from_connector(connector)->publisher, deadline);
}

static void output_get_health(warren_connector *connector, warren_health *health)
{
    send_counters_get_health(&output_from_connector(connector)->counters, health);
}

static void output_close(warren_connector *connector)
{
    struct output *output = output_from_connector(connector);
    struct list settled;
    list_init(&settled);
    if (output->publisher)
        publisher_free(output->publisher, &settled);
    output->publisher = nullptr;
    report_outcomes(output, &settled);
    publish_builder_release(&output->builder);
    config_release(&output->config);
    event_queue_close(&connector->event_queue);
    free(output);
}

uint32_t output_open(const warren_config *host_config, const warren_host *host,
                     warren_connector **connector)
{
    static const struct connector_type type = {.dispatch = output_dispatch,
                                               .stop = output_stop,
                                               .health = output_get_health,
                                               .close = output_close,
                                               .send = output_send};
    struct output *output = calloc(1, sizeof *output);
    if (!output)
        return host_log_error(host, OUT_OF_RESOURCES);
    struct event_queue *event_queue = &output->connector.event_queue;
    output->connector.type = &type;
    uint32_t status = output_config_load(&output->config, host_config, host, false);
    if (event_queue_open(event_queue, &output->config.host, false) && status == WARREN_OK) {
        publish_builder_init(&output->builder, &output->config);
        output->publisher = publisher_start(&output->config, event_queue);
    }
    if (output->publisher) {
        *connector = &output->connector;
        return WARREN_OK;
    }
    if (status == WARREN_OK)
        status = host_log_error(&output->config.host, OUT_OF_RESOURCES);
    output_close(&output->connector);
    return status;
}
