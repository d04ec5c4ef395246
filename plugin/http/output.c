#include "output.h"

#include <stdlib.h>

#include "client.h"
#include "queued_output.h"

enum { DEFAULT_CONCURRENCY = 8 }; /* for a host that does not use WARREN_PLUGIN_CALLS */

struct output {
    struct queued_output base;
    struct config config;
    struct client client;
};

static uint32_t send_call(warren_connector *connector, const warren_message *message,
                          const warren_message *origin, uint64_t token,
                          const warren_call *host_call)
{
    struct output *output = CONTAINER_OF(connector, struct output, base.connector);
    struct send_queue *queue = output->base.queue;
    warren_call call;
    abi_read(&call, sizeof call, host_call);
    uint32_t concurrency = call.concurrency ? call.concurrency : DEFAULT_CONCURRENCY;
    uint32_t status = queued_output_check_capacity(&output->base);
    if (status != WARREN_OK)
        return status;
    /* A longer queue would hide a slow server from the input, which would then fetch too far ahead.
     */
    if (queue->item_count >= 2 * (size_t)concurrency)
        return WARREN_FULL;
    struct request *request = request_new(&output->config, message, origin, MAX(call.attempt, 1));
    if (!request)
        return host_log_error(&output->config.host, "out of memory");
    request->token = token;
    request->concurrency = concurrency;
    send_counters_add_accepted(&output->base.counters);
    if (!request->outcome.outcome && send_queue_submit(queue, &request->link))
        return WARREN_OK;
    if (!request->outcome.outcome)
        request_settle(request, WARREN_NOT_SENT, 0, "the output has stopped");
    send_queue_submit_settled(queue, &request->link);
    return WARREN_OK;
}

const warren_plugin_calls calls_extension = {.size = sizeof calls_extension, .send = send_call};

static uint32_t send_message(warren_connector *connector, const warren_message *message,
                             const warren_message *origin, uint64_t token)
{
    return send_call(connector, message, origin, token,
                     &(warren_call){.size = sizeof(warren_call)});
}

static void report_request(struct queued_output *output, struct list *item)
{
    struct request *request = request_from_link(item);
    request->outcome.size = sizeof request->outcome;
    request->outcome.token = request->token;
    queued_output_report(output, &request->outcome);
    request_free(request);
}

static void close_output(warren_connector *connector)
{
    struct output *output = CONTAINER_OF(connector, struct output, base.connector);
    output->base.is_closing = true;
    client_finish(&output->client);
    queued_output_report_settled(&output->base);
    client_release(&output->client);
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
                                               .close = close_output,
                                               .send = send_message};
    *connector = nullptr;
    struct output *output = calloc(1, sizeof *output);
    if (!output)
        return host_log_error(host, OUT_OF_RESOURCES);
    output->base = (struct queued_output){.connector.type = &type,
                                          .queue = &output->client.send_queue,
                                          .report_item = report_request};
    uint32_t status = config_load(&output->config, host_config, host);
    bool has_event_queue =
        event_queue_open(&output->base.connector.event_queue, &output->config.host, false);
    client_init(&output->client, &output->config, &output->base.connector.event_queue);
    if (status == WARREN_OK && has_event_queue && client_start(&output->client)) {
        *connector = &output->base.connector;
        return WARREN_OK;
    }
    close_output(&output->base.connector);
    return status == WARREN_OK ? host_log_error(host, OUT_OF_RESOURCES) : status;
}
