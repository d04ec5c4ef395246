/* Runs a workflow as a call: sends each message to a connector, whose reply is the result. */
#pragma once

#include "printer.h"
#include "process.h"

struct caller {
    const struct flow_config *config;
    run_ended_fn *on_run_ended;
    void *context;
    struct printer *printer;
    GQueue runs;         /* call_run objects with outcomes pending */
    GQueue blocked_runs; /* the `runs` that wait for capacity in the connector */
};

/* Frees the remaining runs without calling `on_run_ended`. */
void caller_release(struct caller *caller);

/* The run ends exactly once, possibly before this returns: through `printer` if it has printed,
 * otherwise through `on_run_ended`. */
void caller_start(struct caller *caller, warren_run *run);
void caller_apply_outcome(struct caller *caller, const warren_outcome *outcome);
/* Retries `blocked_runs`, and prints. Call it after the connector's dispatch. */
void caller_continue(struct caller *caller);
