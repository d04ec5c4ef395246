#include "output.h"

#include <stdlib.h>

#include "queued_output.h"
#include "writer.h"

struct output {
    struct queued_output base;
    struct config config;
    struct writer writer;
};

static uint32_t output_send(warren_connector *connector, const warren_message *message,
                            const warren_message *origin, uint64_t token)
{
    struct output *output = CONTAINER_OF(connector, struct output, base.connector);
    uint32_t status = queued_output_check_capacity(&output->base);
    if (status != WARREN_OK)
        return status;
    struct row *row = row_new(&output->config, message, origin);
    if (!row)
        return host_log_error(&output->config.host, "out of memory");
    row->token = token;
    row->deadline = clock_now() + output->config.confirm_timeout;
    send_counters_add_accepted(&output->base.counters);
    if (!row->outcome) {
        if (send_queue_submit(output->base.queue, &row->link))
            return WARREN_OK;
        row_settle(row, WARREN_NOT_SENT, "the output has stopped");
    }
    send_queue_submit_settled(output->base.queue, &row->link);
    return WARREN_OK;
}

static void report_row(struct queued_output *output, struct list *item)
{
    struct row *row = row_from_link(item);
    queued_output_report(output,
                         &(warren_outcome){.size = sizeof(warren_outcome),
                                           .outcome = row->outcome,
                                           .token = row->token,
                                           .reason = row_get_reason(row),
                                           .flags = row->is_invalid ? WARREN_OUTCOME_INVALID : 0});
    row_free(row);
}

static void output_close(warren_connector *connector)
{
    struct output *output = CONTAINER_OF(connector, struct output, base.connector);
    output->base.is_closing = true;
    writer_finish(&output->writer);
    queued_output_report_settled(&output->base);
    writer_release(&output->writer);
    config_release(&output->config);
    event_queue_close(&connector->event_queue);
    free(output);
}

uint32_t output_open(const warren_config *host_config, const warren_host *host,
                     warren_connector **connector)
{
    static const struct connector_type type = {.dispatch = queued_output_dispatch,
                                               .stop = queued_output_stop,
                                               .health = queued_output_get_health,
                                               .close = output_close,
                                               .send = output_send};
    struct output *output = calloc(1, sizeof *output);
    *connector = nullptr;
    if (!output)
        return host_log_error(host, OUT_OF_RESOURCES);
    struct config *config = &output->config;
    struct event_queue *event_queue = &output->base.connector.event_queue;
    output->base = (struct queued_output){
        .connector.type = &type, .queue = &output->writer.send_queue, .report_item = report_row};
    writer_init(&output->writer, config, event_queue);

    uint32_t status = config_load(config, host_config, host);
    bool resources_allocated = event_queue_open(event_queue, &config->host, false);
    if (status == WARREN_OK && !(resources_allocated && writer_start(&output->writer)))
        status = host_log_error(&config->host, OUT_OF_RESOURCES);
    if (status == WARREN_OK)
        *connector = &output->base.connector;
    else
        output_close(&output->base.connector);
    return status;
}
