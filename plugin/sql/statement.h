/* The statement that writes rows.
 *
 * Its text comes from the settings and the server's catalogue, and never from a message.
 */
#pragma once

#include "config.h"
#include "parameter_type.h"

enum statement_form {
    FORM_BATCH_ARRAYS, /* a table on PostgreSQL: runs once, with an array element for each row */
    FORM_ROW_ARRAYS,   /* the user's statement: runs for each row, with arrays of one element */
    FORM_ROW_VALUES,   /* a table on CrateDB: runs for each row, with scalar values */
};

struct statement {
    struct arena arena; /* owns the members below */
    enum statement_form form;
    const char *row_sql;   /* writes one row; `types` describes its parameters */
    const char *batch_sql; /* for FORM_BATCH_ARRAYS */
    int count;             /* of parameters */
    struct parameter_type *types;
    const char **empty_arrays; /* "{}" for each parameter */
};

/* Builds the statement and probes it. Release it whether or not this succeeds. */
bool statement_prepare(struct statement *statement, struct database *database,
                       const struct config *config, struct error *error);
void statement_release(struct statement *statement);

/* Runs the statement on no rows and rolls back, which detects a missing table, column or
 * privilege. After a failure, close the connection. */
bool statement_probe(const struct statement *statement, struct database *database,
                     const struct config *config, struct error *error);

/* Sets `error->setting` from the fault in `error->code`. Returns false. */
bool statement_set_error_setting(const struct config *config, struct error *error);
