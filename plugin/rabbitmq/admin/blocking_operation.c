#include "blocking_operation.h"

#include "connector.h"
#include "role_config.h"

static usec before_poll(void *context, usec)
{
    struct blocking_operation *operation = context;
    event_queue_dispatch(&operation->event_queue, nullptr, nullptr);
    return operation->before_poll ? operation->before_poll(operation) : NEVER;
}

static bool serve_connection(void *context, usec deadline, struct error *error)
{
    struct blocking_operation *operation = context;
    if (operation->execute(operation, deadline, error))
        return true;
    /* The host has seen part of the work, so it must not be repeated. */
    error->kind = ERROR_PERMANENT;
    return false;
}

uint32_t blocking_operation_begin(struct blocking_operation *operation, const warren_config *given,
                                  const warren_host *host, const char *purpose)
{
    uint32_t status = role_config_load(&operation->config, given, host, operation->queue_optional);
    operation->reconnector = (struct reconnector){.config = &operation->config,
                                                  .event_queue = &operation->event_queue,
                                                  .purpose = purpose,
                                                  .one_shot = true,
                                                  .serve = serve_connection};
    bool is_allocated = event_queue_open(&operation->event_queue, &operation->config.host, true);
    is_allocated =
        reconnector_init(&operation->reconnector, before_poll, operation) && is_allocated;
    return status != WARREN_OK || is_allocated
               ? status
               : host_log_error(&operation->config.host, OUT_OF_RESOURCES);
}

uint32_t blocking_operation_run(struct blocking_operation *operation)
{
    bool done = reconnector_run(&operation->reconnector);
    event_queue_dispatch(&operation->event_queue, nullptr, nullptr);
    return done ? WARREN_OK
                : host_log_error(&operation->config.host, operation->reconnector.last_error.text);
}

void blocking_operation_end(struct blocking_operation *operation)
{
    reconnector_release(&operation->reconnector);
    event_queue_close(&operation->event_queue);
    config_release(&operation->config);
}
