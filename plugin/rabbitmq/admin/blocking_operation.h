/* The context of a blocking ABI call: a reconnector that runs on the host thread. */
#pragma once

#include "reconnector.h"

struct blocking_operation {
    struct config config;
    struct event_queue event_queue;
    struct reconnector reconnector;
    bool queue_optional;
    /* Runs once, on the first connection that opens. */
    bool (*execute)(struct blocking_operation *operation, usec deadline, struct error *error);
    /* Optional: runs before each sleep, and returns when it must run again. */
    usec (*before_poll)(struct blocking_operation *operation);
};

/* Returns a WARREN_ status. Call blocking_operation_end() in any case. */
uint32_t blocking_operation_begin(struct blocking_operation *operation, const warren_config *given,
                                  const warren_host *host, const char *purpose);
/* Connects within `connect-timeout`, calls `execute`, and logs the error if either fails. */
uint32_t blocking_operation_run(struct blocking_operation *operation);
void blocking_operation_end(struct blocking_operation *operation);
