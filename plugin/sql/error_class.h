/* Decides whether an error of the server is a row's fault or the environment's. Does no I/O. */
#pragma once

#include <libpq-fe.h>

/* In `error.code`, what the server's error is about. 0 for any other error. */
enum fault {
    FAULT_TABLE = 1,
    FAULT_COLUMN,
    FAULT_KEY,
    FAULT_PRIVILEGE,
    FAULT_STATEMENT,
    FAULT_SERVER, /* a shutdown, a deadlock, a full disk and the like */
};

enum error_scope {
    SCOPE_NONE,        /* there is no error */
    SCOPE_ROW,         /* a row's fault, provided that the statement succeeds on no rows */
    SCOPE_ENVIRONMENT, /* an outage: no row is at fault */
    SCOPE_UNKNOWN,     /* CrateDB only: the outcomes of the other rows decide */
};

struct error_class {
    enum error_scope scope; /* applies only if the failed statement had rows */
    enum fault fault;
    const char *description; /* static, so unlike the server's message it quotes no value */
};

struct error_class classify_error(const PGresult *error, bool is_crate);

/* For an error with SCOPE_ROW: returns true if the row's values alone cause it, so it can never be
 * stored. A foreign key, a unique key or a missing partition depends on what else the database has.
 */
bool is_invalid_value_error(const PGresult *error);

/* Returns the PG_DIAG_* `field` of `error`, or "" if it has none. */
const char *get_error_field(const PGresult *error, int field);
