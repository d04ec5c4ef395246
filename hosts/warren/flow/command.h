/* Runs a workflow as a command: one process for each run. */
#pragma once

#include "printer.h"
#include "process.h"

struct command {
    struct program *program;
    const struct flow_config *config; /* without an output, stdout passes through or is a reply */
    bool json; /* stdin is the message's JSON form, as it always is for a batch */
    run_ended_fn *on_run_ended;
    void *context;
    struct printer *printer;
    GHashTable *runs; /* maps warren_run to command_run; null until the first run */
    GQueue passthroughs;
};

/* Kills the remaining processes without calling `on_run_ended`. */
void command_release(struct command *command);

/* Starts a process for `run`. The run ends exactly once, possibly before this returns: through
 * `printer` if it has printed, otherwise through `on_run_ended`. */
void command_start(struct command *command, warren_run *run);
/* Terminates the process group of `run`, if it has one, which fails the run. */
void command_expire(struct command *command, warren_run *run);
