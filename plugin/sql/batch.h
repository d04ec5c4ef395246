/* Writes rows together. If the database rejects them, isolates the bad ones by bisection. */
#pragma once

#include "event_queue.h"
#include "row.h"
#include "statement.h"

struct batch {
    const struct config *config;
    struct event_queue *event_queue; /* for the log */
    struct database *database;
    const struct statement *statement;
    struct list *rows;    /* not yet settled, in order */
    struct list *settled; /* each row moves here as soon as its outcome is known */
    /* Outlives the connection. Set if several rows failed with SCOPE_UNKNOWN, and no row has been
     * stored since. */
    bool *is_outage_presumed;
};

/* Settles every row. Returns false on an outage, after which the connection must be closed.
 * The text of an outage, in `error` and in the rows' reasons, never quotes a value. */
bool batch_write(const struct batch *batch, struct error *error);
