/* The store's record of each flow. Messages, a position and bindings belong to a record's id.
 *
 * A record is never deleted, so its id is never reused for another flow. Errors are sticky: see
 * database.h. */
#pragma once

#include "database.h"
#include "flow_identity.h"

struct flow_record {
    int64_t id;
    int64_t sequence; /* the flow that started last has the highest */
    char *position;   /* may be null */
    struct flow_identity identity;
};

/* Returns all records (struct flow_record), the last started first. `plugin`, which may be null,
 * interprets the sources of format 1. */
GPtrArray *flows_load(struct database *database, const warren_plugin *plugin);
/* Returns null if no record has `id`. */
const struct flow_record *flows_find_by_id(const GPtrArray *records, int64_t id);
/* Returns the record that `identity` continues, or null if it is a new flow. */
const struct flow_record *flows_find(const GPtrArray *records,
                                     const struct flow_identity *identity);
/* Whether `record` is a format 1 source that no flow but `identity` is known to have read. */
bool flows_can_adopt(const GPtrArray *records, const struct flow_identity *identity,
                     const struct flow_record *record);

/* Updates or adds the record of `identity`, and returns its id. With `adopt`, moves the messages of
 * adoptable sources to it. Must run inside the transaction that loaded `records`. */
int64_t flows_register(struct database *database, const GPtrArray *records,
                       const struct flow_identity *identity, bool adopt);

/* Returns null if `flow` has no position. */
char *flows_get_position(struct database *database, int64_t flow);
void flows_set_position(struct database *database, int64_t flow, const char *position);
