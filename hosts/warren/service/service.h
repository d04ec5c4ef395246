/* Decides when the flows of `warren run` and `warren listen` start and stop.
 *
 * For a directory, a flow that fails is started again after a delay, and the files are read again
 * on request. Otherwise a failed flow stops all others, so that the process exits and whatever
 * started it can tell. */
#pragma once

#include "supervisor.h"

struct service {
    struct supervisor supervisor;
    const char *directory; /* null unless it runs one */
    usec drain_timeout;
    bool is_stopping;
    int status; /* exit status */
    guint start_timer;
};

/* Set `directory` and `drain_timeout` first. */
void service_init(struct service *service);
void service_release(struct service *service);

/* Adds and prepares the flow `files`, of which every one must be valid. Returns an exit status. */
int service_add_files(struct service *service, const GPtrArray *files);
/* Reads the directory. Appends {"name", "change"} to `changes` for each flow that is affected, with
 * "error" if its file is not valid. Fails, and changes nothing, if the directory is unreadable. */
bool service_reload(struct service *service, json_t *changes, GError **error);
/* Applies to every flow that has `path`. */
bool service_set_paused(struct service *service, const char *path, bool is_paused, GError **error);

/* Starts the flows that are prepared, and runs the main loop until a signal has arrived or, without
 * a directory, all have ended. Returns an exit status. */
int service_run(struct service *service);
