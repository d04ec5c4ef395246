/* The flows of one process, running or not, each with its recent log lines. `warren run` and the
 * console decide when they start and stop. */
#pragma once

#include <jansson.h>

#include "flow.h"

struct supervised_flow {
    char *path; /* from resolve_flow_path(); null for `warren listen` */
    char *name;
    struct flow flow; /* zeroed unless `is_running` */
    bool is_running, has_failed;
    int64_t failed_count;     /* as last seen; -1 if it never was */
    json_t *log, *last_error; /* lines: {"time", "level", "text"} */

    char *version; /* the console's, of the file that it started */

    /* These are set by service.c. */
    char *file;       /* as the user wrote it */
    GBytes *content;  /* what each start reads; only a reload replaces it */
    char *load_error; /* why the file, as it was last read, is not valid */
    bool has_valid_content, has_started, is_paused, is_removed;
    bool is_replaced; /* it is draining on request, so its exit status is no failure */
    uint32_t failure_count;
    usec start_time; /* of its last start if it is running, and else of its next */
};

struct supervisor {
    GPtrArray *flows;                /* of supervised_flow */
    struct log_sink sink;            /* for the main loop's thread */
    struct supervised_flow *current; /* receives every log line, whatever its subject */
};

#define for_each_flow(entry, supervisor)                                                           \
    for (struct supervised_flow * entry, **entry##_item = (void *)(supervisor)->flows->pdata;      \
         ((entry) = *entry##_item); entry##_item++)

void supervisor_init(struct supervisor *supervisor);
void supervisor_release(struct supervisor *supervisor);

/* `file` is null for `warren listen`. */
struct supervised_flow *supervisor_add(struct supervisor *supervisor, const char *file);
/* Returns the first flow of `file`, or null. */
struct supervised_flow *supervisor_find(const struct supervisor *supervisor, const char *file);
void supervisor_remove(struct supervisor *supervisor, struct supervised_flow *entry);

/* Takes ownership of `config`, and returns an exit status. supervisor_start() or
 * supervised_flow_stop() must follow. */
int supervisor_prepare(struct supervisor *supervisor, struct supervised_flow *entry,
                       struct flow_config *config, bool json);
/* Ends the flow instead if supervisor_prepare() has failed. */
void supervisor_start(struct supervisor *supervisor, struct supervised_flow *entry);
void supervised_flow_stop(struct supervised_flow *entry, usec timeout);
void supervisor_stop_all(struct supervisor *supervisor, usec timeout);
/* Releases the flows that have ended, and returns the number still running. Call it after each
 * iteration of the main loop. */
unsigned supervisor_reap(struct supervisor *supervisor);

void supervised_flow_set_name(struct supervised_flow *entry, const char *name);
/* As flow_count_failed(). For a flow that is not running, the last count that was seen. */
int64_t supervised_flow_count_failed(struct supervised_flow *entry);
