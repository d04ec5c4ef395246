/* The base of every connector, and the ABI functions that dispatch on its type. */
#pragma once

#include "abi.h"
#include "event_queue.h"

struct warren_connector {
    const struct connector_type *type;
    struct event_queue event_queue;
};

struct connector_type {
    uint32_t (*dispatch)(warren_connector *connector);
    void (*stop)(warren_connector *connector, usec deadline);
    void (*health)(warren_connector *connector, warren_health *health);
    /* Frees the connector, and closes its event queue last. */
    void (*close)(warren_connector *connector);
    /* Inputs only. */
    void (*finish)(warren_connector *connector, warren_run *run, const warren_result *result);
    uint32_t (*resume)(warren_connector *connector, const warren_message *message, uint64_t id);
    /* Outputs only. */
    uint32_t (*send)(warren_connector *connector, const warren_message *message,
                     const warren_message *origin, uint64_t token);
};

#define OUT_OF_RESOURCES "out of memory, threads or file descriptors"

/* Logs an error from the host's own thread, and returns WARREN_ERROR. */
uint32_t host_log_error(const warren_host *host, const char *text);

int32_t connector_get_fd(warren_connector *connector);
uint32_t connector_dispatch(warren_connector *connector);
void connector_stop(warren_connector *connector, uint64_t milliseconds);
void connector_close(warren_connector *connector);
void connector_get_health(warren_connector *connector, warren_health *health);
void connector_finish(warren_connector *connector, warren_run *run, const warren_result *result);
uint32_t connector_resume(warren_connector *connector, const warren_message *message, uint64_t id);
uint32_t connector_send(warren_connector *connector, const warren_message *message,
                        const warren_message *origin, uint64_t token);

/* The functions above, as initializers for a warren_plugin. */
#define CONNECTOR_CALLS                                                                            \
    .fd = connector_get_fd, .dispatch = connector_dispatch, .stop = connector_stop,                \
    .close = connector_close, .health = connector_get_health, .finish = connector_finish,          \
    .resume = connector_resume, .send = connector_send
