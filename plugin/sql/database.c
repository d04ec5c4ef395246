#include "database.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

static void replace_result(PGresult **slot, PGresult *result)
{
    PQclear(*slot);
    *slot = result;
}

void database_close(struct database *database)
{
    replace_result(&database->result, nullptr);
    replace_result(&database->error, nullptr);
    PQfinish(database->connection);
    database->connection = nullptr;
    database->enqueue_failed = false;
}

/* ---- Errors ---- */

static bool is_connected(const struct database *database)
{
    return PQstatus(database->connection) == CONNECTION_OK;
}

/* PQerrorMessage is not used: it accumulates the server's errors, which may quote values. */
static bool fail_connection(const struct database *database, struct error *error)
{
    return error_set(error, ERROR_TRANSIENT, nullptr, "%s",
                     is_connected(database) ? "libpq is out of memory, or met a protocol error"
                                            : "the connection was lost");
}

struct error_class database_classify_error(const struct database *database)
{
    struct error_class class = classify_error(database->error, database->is_crate);
    if (!is_connected(database)) {
        class.scope = SCOPE_ENVIRONMENT;
        class.fault = FAULT_SERVER;
    }
    return class;
}

static bool fail_with_server_error(const struct database *database, struct error *error)
{
    const char *detail = get_error_field(database->error, PG_DIAG_MESSAGE_DETAIL);
    enum fault fault = database_classify_error(database).fault;
    error_set(error, fault == FAULT_SERVER ? ERROR_TRANSIENT : ERROR_PERMANENT, nullptr,
              "%.400s (SQLSTATE %s)%s%s", get_error_field(database->error, PG_DIAG_MESSAGE_PRIMARY),
              get_error_field(database->error, PG_DIAG_SQLSTATE), *detail ? ": " : "", detail);
    error->code = (uint16_t)fault;
    return false;
}

/* ---- Enqueuing ---- */

void database_enqueue_query(struct database *database, const char *sql, int count,
                            const char *const *values)
{
    if (!PQsendQueryParams(database->connection, sql, count, nullptr, values, nullptr, nullptr, 0))
        database->enqueue_failed = true;
}

void database_enqueue_prepare(struct database *database, const char *sql)
{
    if (!PQsendPrepare(database->connection, "", sql, 0, nullptr) ||
        !PQsendDescribePrepared(database->connection, ""))
        database->enqueue_failed = true;
}

void database_enqueue_execute(struct database *database, int count, const char *const *values)
{
    if (!PQsendQueryPrepared(database->connection, "", count, values, nullptr, nullptr, 0))
        database->enqueue_failed = true;
    /* PostgreSQL would buffer the result, and a series of slow executions would exceed the timeout.
     * On CrateDB, a flush request would end the bulk request. */
    if (!database->is_crate && !PQsendFlushRequest(database->connection))
        database->enqueue_failed = true;
}

/* Without its own timeout, a server that waits for a lock would keep each session we abandon. */
void database_enqueue_begin(struct database *database)
{
    if (database->is_crate)
        return;
    char sql[64];
    usec timeout = database->deadline - clock_now();
    snprintf(sql, sizeof sql, "SET LOCAL statement_timeout = %" PRId64,
             MAX(timeout / MILLISECOND, 1));
    database_enqueue_query(database, "BEGIN", 0, nullptr);
    database_enqueue_query(database, sql, 0, nullptr);
}

/* ---- Round trips ---- */

static bool await_result(struct database *database, struct error *error)
{
    PGconn *connection = database->connection;
    while (PQisBusy(connection)) {
        int unsent = PQflush(connection);
        if (unsent < 0)
            return fail_connection(database, error);
        /* PQflush also reads, and poll does not report what libpq has buffered. */
        if (!PQisBusy(connection))
            break;
        if (!poller_wait_for_fd(database->poller, PQsocket(connection),
                                unsent ? POLLIN | POLLOUT : POLLIN, database->deadline, error))
            return false;
        if (!PQconsumeInput(connection))
            return fail_connection(database, error);
    }
    return true;
}

/* Keeps the first error, which is the cause of any others. */
static void store_result(struct database *database, PGresult *result)
{
    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        replace_result(&database->result, result);
    else if (!database->error)
        database->error = result;
    else
        PQclear(result);
}

/* Returns true once the server has answered the sync, with or without errors before that. */
static bool read_results(struct database *database, result_handler *handler, void *context,
                         struct error *error)
{
    /* One null result ends each command. A second one means that libpq expects no more. */
    for (int null_count = 0; null_count < 2;) {
        if (!await_result(database, error))
            return false;
        PGresult *result = PQgetResult(database->connection);
        null_count = result ? 0 : null_count + 1;
        ExecStatusType status = PQresultStatus(result);
        if (!result || status == PGRES_PIPELINE_ABORTED || status == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            if (status == PGRES_PIPELINE_SYNC)
                return true;
        } else if (status == PGRES_FATAL_ERROR && !*get_error_field(result, PG_DIAG_SQLSTATE)) {
            PQclear(result);
            break;
        } else {
            if (handler)
                handler(context, result);
            store_result(database, result);
        }
    }
    return fail_connection(database, error);
}

bool database_sync(struct database *database, result_handler *handler, void *context,
                   struct error *error)
{
    replace_result(&database->result, nullptr);
    replace_result(&database->error, nullptr);
    if (database->enqueue_failed || !PQpipelineSync(database->connection))
        return fail_connection(database, error);
    bool is_complete = read_results(database, handler, context, error);
    /* After a timeout or a stop, that is the failure. After a disconnect, the error explains it. */
    if (!is_complete && is_connected(database))
        replace_result(&database->error, nullptr);
    return database->error ? fail_with_server_error(database, error) : is_complete;
}

bool database_run(struct database *database, const char *sql, int count, const char *const *values,
                  struct error *error)
{
    database_enqueue_query(database, sql, count, values);
    return database_sync(database, nullptr, nullptr, error);
}

static bool end_transaction(struct database *database, const char *sql, struct error *error)
{
    if (database->is_crate)
        return true;
    return database_run(database, sql, 0, nullptr, error);
}

bool database_commit(struct database *database, struct error *error)
{
    return end_transaction(database, "COMMIT", error);
}

bool database_roll_back(struct database *database, struct error *error)
{
    return end_transaction(database, "ROLLBACK", error);
}

bool database_wait_idle(struct database *database, struct error *error)
{
    PGconn *connection = database->connection;
    int ready = poller_sleep(database->poller, PQsocket(connection), POLLIN, NEVER);
    if (ready < 0)
        return error_set_cancelled(error);
    if (ready && !PQconsumeInput(connection))
        return fail_connection(database, error);
    return true;
}
