#include "batch.h"

#include "execute.h"

/* The progress of one call of batch_write. */
struct progress {
    size_t stored_count, unexplained_count;
    struct list unexplained; /* rows that failed alone with SCOPE_UNKNOWN */
    bool is_invalid;         /* the last failure was caused by the values of a row */
    bool is_uncertain;       /* the outage came when the server may have stored rows */
};

/* ---- Failures ---- */

/* The state and its detail are public, so the server's message goes only to the log. */
static void log_server_message(const struct batch *batch, const char *text)
{
    event_queue_log(batch->event_queue, WARREN_LOG_WARNING, "database %s reports: %s",
                    batch->config->database, text);
}

/* Classifies the failure of a call that carried rows, and redacts `error` if it is an outage. */
static enum error_scope classify_failure(const struct batch *batch, struct progress *progress,
                                         struct error *error)
{
    const struct database *database = batch->database;
    if (!database->error)
        return SCOPE_ENVIRONMENT;
    struct error_class class = database_classify_error(database);
    progress->is_invalid = is_invalid_value_error(database->error);
    if (class.scope == SCOPE_ENVIRONMENT) {
        log_server_message(batch, error->text);
        error_set(error, error->kind, nullptr, "%s (SQLSTATE %s)", class.description,
                  get_error_field(database->error, PG_DIAG_SQLSTATE));
        error->code = (uint16_t)class.fault;
    }
    return class.scope;
}

static enum error_scope fail_skipped_row(const struct batch *batch, struct error *error)
{
    bool is_crate = batch->database->is_crate;
    error_set(error, ERROR_PERMANENT, nullptr, "the database skipped this row without an error%s",
              batch->statement->form == FORM_ROW_VALUES
                  ? ""
                  : "; set check-count to false if that is intended, as with a trigger that routes "
                    "rows to other tables or with ON CONFLICT DO NOTHING");
    return is_crate && batch->config->table ? SCOPE_UNKNOWN : SCOPE_ROW;
}

/* ---- Writing ---- */

static size_t count_written_rows(const struct batch *batch, size_t row_count)
{
    size_t written_count = 0;
    struct list *node = batch->rows->next;
    for (size_t i = 0; i < row_count; i++, node = node->next)
        written_count += row_from_link(node)->is_written;
    return written_count;
}

/* Confirms those of the first `row_count` rows that were written. Returns how many remain. */
static size_t confirm_written_rows(const struct batch *batch, struct progress *progress,
                                   size_t row_count)
{
    size_t remaining_count = 0, index = 0;
    list_for_each (node, batch->rows) {
        if (index++ == row_count)
            break;
        if (row_from_link(node)->is_written) {
            row_settle(row_from_link(node), WARREN_CONFIRMED, nullptr);
            list_remove(node);
            list_append(batch->settled, node);
            progress->stored_count++;
        } else {
            remaining_count++;
        }
    }
    return remaining_count;
}

/* Writes the first `row_count` rows in one transaction: on PostgreSQL, all of them or none. */
static enum error_scope write_transaction(const struct batch *batch, struct progress *progress,
                                          size_t row_count, struct error *error)
{
    enum error_scope scope;
    progress->is_invalid = false;
    if (!execute_rows(batch, row_count, error)) {
        scope = classify_failure(batch, progress, error);
    } else if (count_written_rows(batch, row_count) < row_count) {
        scope = fail_skipped_row(batch, error);
    } else if (database_commit(batch->database, error)) {
        return SCOPE_NONE;
    } else {
        /* A deferred constraint fails here, and the server rolls back by itself. */
        scope = classify_failure(batch, progress, error);
        progress->is_uncertain |= scope == SCOPE_ENVIRONMENT;
        return scope;
    }
    if (scope != SCOPE_ENVIRONMENT && !database_roll_back(batch->database, error))
        return SCOPE_ENVIRONMENT;
    return scope;
}

/* Rejects the first row, which has failed alone, unless the statement also fails on no rows. */
static bool reject_row(const struct batch *batch, struct progress *progress, enum error_scope scope,
                       struct error *error)
{
    batch->database->deadline = clock_now() + batch->config->confirm_timeout;
    if (!statement_probe(batch->statement, batch->database, batch->config, error))
        return false;
    progress->unexplained_count += scope == SCOPE_UNKNOWN;
    row_from_link(batch->rows->next)->is_invalid = progress->is_invalid;
    rows_settle(batch->rows, 1, WARREN_REFUSED, error->text,
                scope == SCOPE_UNKNOWN ? &progress->unexplained : batch->settled);
    return true;
}

/* Settles the first `row_count` rows. Returns false if an outage interrupts that. */
static bool write_with_bisection(const struct batch *batch, struct progress *progress,
                                 size_t row_count, struct error *error)
{
    if (row_count == 0)
        return true;
    bool is_crate = batch->database->is_crate;
    size_t remaining_count = row_count;
    /* CrateDB's bulk execution does not support every statement, so the user's runs alone. */
    if (row_count == 1 || !is_crate || batch->config->table) {
        enum error_scope scope = write_transaction(batch, progress, row_count, error);
        /* CrateDB has no rollback. What it has written is stored, and is not written again. */
        if (scope == SCOPE_NONE || is_crate)
            remaining_count = confirm_written_rows(batch, progress, row_count);
        if (scope == SCOPE_ENVIRONMENT)
            return false;
        if (row_count == 1 && remaining_count == 1)
            return reject_row(batch, progress, scope, error);
    }
    return write_with_bisection(batch, progress, remaining_count / 2, error) &&
           write_with_bisection(batch, progress, remaining_count - remaining_count / 2, error);
}

/* Rejects each row with a value that the server would alter. Returns how many rows remain. */
static size_t reject_invalid_rows(const struct batch *batch)
{
    size_t remaining_count = 0;
    list_for_each (node, batch->rows) {
        const char *reason = nullptr;
        struct row *row = row_from_link(node);
        for (int i = 0; !reason && i < batch->statement->count; i++) {
            const struct parameter_type *type = &batch->statement->types[i];
            reason = parameter_type_convert_value(type, &row->values[i], &row->converted);
            if (!reason)
                reason =
                    parameter_type_check_value(type, row->values[i], batch->database->is_crate);
        }
        if (reason) {
            row->is_invalid = true;
            row_settle(row, WARREN_REFUSED, reason);
            list_remove(node);
            list_append(batch->settled, node);
        } else {
            remaining_count++;
        }
    }
    return remaining_count;
}

/* Failures of unknown scope are the rows' own, unless there are several and no row is stored. */
static bool settle_unexplained_rows(const struct batch *batch, struct progress *progress,
                                    struct error *error)
{
    if (progress->stored_count > 0)
        *batch->is_outage_presumed = false;
    else if (progress->unexplained_count > 1)
        *batch->is_outage_presumed = true;
    if (progress->unexplained_count > 0 && *batch->is_outage_presumed) {
        log_server_message(batch, row_get_reason(row_from_link(progress->unexplained.next)));
        return error_set(error, ERROR_TRANSIENT, nullptr, "the server stores no rows");
    }
    list_splice(batch->settled, &progress->unexplained);
    return true;
}

bool batch_write(const struct batch *batch, struct error *error)
{
    struct progress progress = {.is_uncertain = batch->database->is_crate};
    list_init(&progress.unexplained);
    if (write_with_bisection(batch, &progress, reject_invalid_rows(batch), error) &&
        settle_unexplained_rows(batch, &progress, error))
        return true;
    list_splice(batch->rows, &progress.unexplained);
    rows_settle(batch->rows, SIZE_MAX, progress.is_uncertain ? WARREN_UNCERTAIN : WARREN_NOT_SENT,
                error->text, batch->settled);
    return statement_set_error_setting(batch->config, error);
}
