#include "queued_output.h"

#include <stdio.h>

static struct queued_output *get_output(warren_connector *connector)
{
    return CONTAINER_OF(connector, struct queued_output, connector);
}

uint32_t queued_output_check_capacity(struct queued_output *output)
{
    if (output->is_closing)
        return host_log_error(&output->connector.event_queue.host,
                              "send was called on an output that is closing");
    return send_queue_is_full(output->queue) ? WARREN_FULL : WARREN_OK;
}

void queued_output_report(struct queued_output *output, const warren_outcome *outcome)
{
    const warren_host *host = &output->connector.event_queue.host;
    send_counters_add_outcome(&output->counters, outcome);
    if (host->sent)
        host->sent(host->context, outcome);
}

void queued_output_report_settled(void *context)
{
    struct queued_output *output = context;
    struct list settled;
    list_init(&settled);
    send_queue_collect(output->queue, &settled);
    list_for_each (node, &settled)
        output->report_item(output, node);
}

uint32_t queued_output_dispatch(warren_connector *connector)
{
    struct queued_output *output = get_output(connector);
    uint32_t state =
        event_queue_dispatch(&connector->event_queue, queued_output_report_settled, output);
    send_queue_flush(output->queue);
    return state;
}

void queued_output_stop(warren_connector *connector, usec deadline)
{
    if (!get_output(connector)->is_closing)
        send_queue_stop(get_output(connector)->queue, deadline);
}

void queued_output_get_health(warren_connector *connector, warren_health *health)
{
    send_counters_get_health(&get_output(connector)->counters, health);
}

uint32_t output_settings_load(struct settings *settings, const char *name, describe_fn *describe,
                              const warren_config *given, const warren_host *given_host,
                              warren_config *config, warren_host *host)
{
    abi_read(config, sizeof *config, given);
    abi_read(host, sizeof *host, given_host);
    if (config->role != WARREN_OUTPUT) {
        char text[64];
        snprintf(text, sizeof text, "the %s plugin can only be an output", name);
        return host_log_error(host, text);
    }
    settings_load(settings, describe, config, host, false);
    return settings->status;
}
