/* One connection to the database. Every wait goes through the poller, so a stop cancels it.
 *
 * The connection is in libpq's pipeline mode: commands are enqueued, and database_sync sends them
 * and reads their results in one round trip. The server skips the commands that follow an error.
 */
#pragma once

#include "error_class.h"
#include "poller.h"

struct database {
    struct poller *poller;
    PGconn *connection; /* null while there is none; see connect.h */
    bool is_crate;      /* CrateDB has no transactions */
    bool enqueue_failed;
    usec deadline;    /* for the calls below; the caller sets it */
    PGresult *result; /* of the last command that succeeded, until the next sync */
    PGresult *error;  /* the server's error that failed the last sync, or null */
};

void database_close(struct database *database);

/* ---- Enqueuing. database_sync reports a failure. ---- */

void database_enqueue_query(struct database *database, const char *sql, int count,
                            const char *const *values);
/* Replaces the prepared statement. Its second result has the types of the parameters. */
void database_enqueue_prepare(struct database *database, const char *sql);
/* Executes the prepared statement. database_enqueue_query discards that statement. */
void database_enqueue_execute(struct database *database, int count, const char *const *values);
/* Sets the time left until `deadline` as the statement_timeout. Does nothing on CrateDB. */
void database_enqueue_begin(struct database *database);

/* ---- Round trips ---- */

/* Is called for each result that the server sends, errors included, in order. */
typedef void result_handler(void *context, const PGresult *result);

/* `handler` may be null. After a failure, the connection takes further calls only if `error` is
 * set and the connection is open. `error->text` may quote a value only if `error` is set. */
bool database_sync(struct database *database, result_handler *handler, void *context,
                   struct error *error);
bool database_run(struct database *database, const char *sql, int count, const char *const *values,
                  struct error *error);
bool database_commit(struct database *database, struct error *error);
bool database_roll_back(struct database *database, struct error *error);

/* Classifies `error`, which must be set. Any error that ends the session is an outage. */
struct error_class database_classify_error(const struct database *database);

/* Sleeps until the poller is signalled. Fails if the connection is lost or the wait cancelled. */
bool database_wait_idle(struct database *database, struct error *error);
