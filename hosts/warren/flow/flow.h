/* Runs one flow on the main loop: input, then workflow, then outputs or stdout. */
#pragma once

#include "caller.h"
#include "command.h"
#include "printer.h"
#include "result_publisher.h"
#include "store_adapter.h"
#include "worker.h"

struct flow {
    struct flow_config config;
    struct program program;
    struct command command;
    struct worker worker;
    struct caller caller;
    struct printer printer;
    struct result_publisher publisher;
    struct store_adapter adapter;
    bool stopping, ended;
    int status; /* exit status; may indicate a failure before `ended` is set */
};

/* Takes ownership of `*config`. Returns an exit status. Release `flow` even on failure. */
int flow_prepare(struct flow *flow, struct flow_config *config, bool json);
void flow_start(struct flow *flow);
void flow_stop(struct flow *flow, usec timeout);
void flow_release(struct flow *flow);

/* Returns the number of its parked messages and stored failed runs, or -1 if it is not known. */
int64_t flow_count_failed(struct flow *flow);
/* Like connector_instance_get_health() for a connector of the flow, but also reports a pause
 * whose cause is in this host. */
void flow_get_health(const struct flow *flow, const struct connector_instance *instance,
                     warren_health *health);
