/* The ABI functions of an input connector. They run on the host thread, and communicate with the
 * I/O thread through the work queue. */
#include "input.h"

#include <stdlib.h>

#include "connector.h"
#include "input_config.h"
#include "input_thread.h"

struct input {
    warren_connector connector;
    struct config config;
    struct input_thread thread;
};

static struct input *input_from_connector(warren_connector *connector)
{
    return CONTAINER_OF(connector, struct input, connector);
}

static struct work_queue *get_work_queue(warren_connector *connector)
{
    return &input_from_connector(connector)->thread.work_queue;
}

static uint32_t input_dispatch(warren_connector *connector)
{
    return work_queue_dispatch(get_work_queue(connector));
}

static void input_stop(warren_connector *connector, usec deadline)
{
    work_queue_stop(get_work_queue(connector), deadline);
}

static void input_get_health(warren_connector *connector, warren_health *health)
{
    work_queue_get_health(get_work_queue(connector), health);
    health->parked_depth = input_from_connector(connector)->thread.tracker.parking.depth;
}

static void input_finish(warren_connector *connector, warren_run *run, const warren_result *result)
{
    work_queue_finish(get_work_queue(connector), run, result);
}

static uint32_t input_resume(warren_connector *connector, const warren_message *message,
                             uint64_t id)
{
    return work_queue_resume(get_work_queue(connector), message, id);
}

static void input_free(struct input *input)
{
    input_thread_release(&input->thread);
    config_release(&input->config);
    event_queue_close(&input->connector.event_queue);
    free(input);
}

static void input_close(warren_connector *connector)
{
    struct input *input = input_from_connector(connector);
    work_queue_stop(&input->thread.work_queue, 0);
    input_thread_join(&input->thread);
    input_free(input);
}

/* Checks that the host has the callbacks that `config` needs, and opens its store if necessary. */
static uint32_t prepare_host(struct config *config, const struct work_queue *work_queue)
{
    const warren_host *host = &config->host;
    bool is_asynchronous = !config->execution.synchronous;
    if (!host->run_workflow)
        return host_log_error(host, "an input needs the host's run_workflow");
    if (is_asynchronous && !(host->persist && host->settle)) {
        settings_reject(&config->settings, "synchronous", nullptr,
                        "this host has no store for the asynchronous mode");
        return WARREN_BAD_SETTINGS;
    }
    bool deduplicates = config->execution.deduplicate_by != nullptr;
    const warren_host_deduplication *keys = &work_queue->deduplication_extension;
    if (deduplicates && !(keys->find_key && keys->record_keys)) {
        settings_reject(&config->settings, "deduplicate-by", nullptr,
                        "this host has no store for the keys");
        return WARREN_BAD_SETTINGS;
    }
    if (host->open_store &&
        (is_asynchronous || deduplicates || config->queue.type == QUEUE_STREAM)) {
        const char *error_text = host->open_store(host->context, is_asynchronous);
        if (error_text)
            return host_log_error(host, error_text);
    }
    return WARREN_OK;
}

uint32_t input_open(const warren_config *given, const warren_host *host,
                    warren_connector **connector)
{
    static const struct connector_type type = {.dispatch = input_dispatch,
                                               .stop = input_stop,
                                               .health = input_get_health,
                                               .close = input_close,
                                               .finish = input_finish,
                                               .resume = input_resume};
    struct input *input = calloc(1, sizeof *input);
    if (!input)
        return host_log_error(host, OUT_OF_RESOURCES);
    struct config *config = &input->config;
    struct event_queue *event_queue = &input->connector.event_queue;
    input->connector.type = &type;

    /* Every member is initialized even after a failure, so that input_free() can release all. */
    uint32_t status = input_config_load(config, given, host, false);
    bool is_allocated = event_queue_open(event_queue, &config->host, false);
    is_allocated &= input_thread_init(&input->thread, config, event_queue);
    if (status == WARREN_OK && !is_allocated)
        status = host_log_error(&config->host, OUT_OF_RESOURCES);
    if (status == WARREN_OK)
        status = prepare_host(config, &input->thread.work_queue);
    if (status == WARREN_OK)
        status = input_thread_start(&input->thread);

    if (status == WARREN_OK)
        *connector = &input->connector;
    else
        input_free(input);
    return status;
}
