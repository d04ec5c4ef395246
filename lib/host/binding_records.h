/* The bindings that each flow has declared, recorded so that a binding which no flow declares any
 * more can be removed from the server. All functions must run inside a transaction. */
#pragma once

#include "flow_records.h"

/* Records that `flow` declares the null-terminated `bindings`. With `replace`, its other bindings
 * are marked as no longer declared. */
void bindings_record(struct database *database, int64_t flow, const char *const *bindings,
                     bool replace);
/* Returns the bindings that flows with the input of `identity` no longer declare, and that no other
 * flow on its server declares. */
GStrv bindings_find_obsolete(struct database *database, const GPtrArray *records,
                             const struct flow_identity *identity);
/* Deletes the records of an obsolete binding that was removed from the server of `identity`. */
void bindings_delete(struct database *database, const GPtrArray *records,
                     const struct flow_identity *identity, const char *binding);
