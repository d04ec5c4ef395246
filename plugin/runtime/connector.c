#include "connector.h"

#include <string.h>

uint32_t host_log_error(const warren_host *host, const char *text)
{
    if (host->size >= offsetof(warren_host, log) + sizeof host->log && host->log)
        host->log(host->context, WARREN_LOG_ERROR, text);
    return WARREN_ERROR;
}

int32_t connector_get_fd(warren_connector *connector)
{
    return connector->event_queue.fd;
}

uint32_t connector_dispatch(warren_connector *connector)
{
    return connector->type->dispatch(connector);
}

void connector_stop(warren_connector *connector, uint64_t milliseconds)
{
    bool is_unlimited = milliseconds > (uint64_t)(NEVER / 2 / MILLISECOND);
    connector->type->stop(connector,
                          is_unlimited ? NEVER : clock_now() + (usec)milliseconds * MILLISECOND);
}

void connector_close(warren_connector *connector)
{
    if (connector)
        connector->type->close(connector);
}

void connector_get_health(warren_connector *connector, warren_health *health)
{
    warren_health full_health = {};
    connector->type->health(connector, &full_health);
    event_queue_get_health(&connector->event_queue, &full_health);
    full_health.size = MIN(health->size, (uint32_t)sizeof full_health);
    memcpy(health, &full_health, full_health.size);
}

void connector_finish(warren_connector *connector, warren_run *run, const warren_result *result)
{
    warren_result full_result;
    abi_read(&full_result, sizeof full_result, result);
    if (connector->type->finish)
        connector->type->finish(connector, run, &full_result);
}

uint32_t connector_resume(warren_connector *connector, const warren_message *message, uint64_t id)
{
    if (!connector->type->resume)
        return host_log_error(&connector->event_queue.host, "resume was called on an output");
    return connector->type->resume(connector, message, id);
}

uint32_t connector_send(warren_connector *connector, const warren_message *message,
                        const warren_message *origin, uint64_t token)
{
    if (!connector->type->send)
        return host_log_error(&connector->event_queue.host, "send was called on an input");
    return connector->type->send(connector, message, origin, token);
}
