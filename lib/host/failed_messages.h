/* The Queue Manager: a filtered iteration over the failed messages of both modes, those in the
 * store and those that the plugin has parked. */
#pragma once

#include <jansson.h>

#include "failure_text.h"
#include "unassigned_messages.h"

struct failure {
    const warren_entry *entry;
    const char *place;  /* "stored" or "parked" */
    const char *source; /* null for a parked message */
    const char *flow;   /* the name of the flow that stored it; null if parked or unnamed */
    int64_t record_id;  /* of that flow in the store; 0 for a parked message */
    bool is_unfinished; /* has not failed; only if the query has `unassigned` set */
};

struct failure_query {
    const struct flow_input *input; /* null selects the stored messages of all flows */
    warren_bytes body; /* if `data` is not null, replaces the body of each restored message */
    /* Visits the unassigned messages, failed or unfinished, instead of those of `input`. */
    bool unassigned;

    /* The filter: a message is visited if it meets all conditions. */
    GHashTable *ids; /* null matches any id; each id is removed when it is found */
    int64_t not_before, not_after;
    const char *reason;   /* a case-insensitive substring; null matches any reason */
    const char *cause_id; /* from failure_get_cause_id(); may be null */
    GRegex *search;       /* from failure_compile_search(); may be null */

    /* Returns WARREN_KEEP, WARREN_RESTORE, WARREN_DISCARD or WARREN_KEEP_THE_REST. */
    uint32_t (*visit)(struct failure_query *query, const struct failure *failure);
    void *context;

    /* Optional. Called for each message before the filter is applied. */
    void (*on_progress)(const struct failure_query *query);
    /* Optional, as a pair. Called before the first visit: for each group of unassigned messages,
     * and for each other flow record with `count` unfinished messages. */
    void (*on_unassigned)(const struct unassigned_group *group);
    void (*on_unfinished)(const struct flow_record *record, int64_t count);

    /* For the history. `on_history_error` is called if an action could not be recorded. */
    const char *interface;
    void (*on_history_error)(const GError *error);
    json_t *acted_ids; /* private */

    uint64_t seen_count, visited_count, restored_count, discarded_count;
    uint64_t parked_count; /* depth of the parking queue, once it has been browsed */
    bool ended;
};

/* Visits the stored messages, then the parked ones. Returns WARREN_OK, WARREN_BAD_SETTINGS or
 * another error status. An error of the store sets `store_error`, and the parked messages are
 * still visited. A restore or a deletion is recorded in the history. The plugin reports its own
 * errors through `input->host`. */
uint32_t failure_query_run(struct failure_query *query, GError **store_error);

/* Returns the groups (struct unassigned_group) of stored messages that no known flow will run, as
 * seen by the flow of `input`, which may be null; or null on error. It needs no broker, and any
 * thread may call it. `unassigned_reassign` gives a group to a flow. */
GPtrArray *failures_list_unassigned(const struct flow_input *input, GError **error);
