#include "execute.h"

#include <stdlib.h>
#include <string.h>

#include "buffer.h"

/* ---- Array parameters, in PostgreSQL's text form: {"a","b\"c",NULL} ---- */

/* Each of these writes at most two bytes for one, and three more. */

static char *write_escaped(char *next, warren_bytes value)
{
    for (uint64_t i = 0; i < value.size; i++) {
        if (value.data[i] == '"' || value.data[i] == '\\')
            *next++ = '\\';
        *next++ = value.data[i];
    }
    return next;
}

static char *write_hex(char *next, warren_bytes value)
{
    static const char digits[] = "0123456789abcdef";
    next = stpcpy(next, "\\\\x");
    for (uint64_t i = 0; i < value.size; i++) {
        *next++ = digits[(unsigned char)value.data[i] >> 4];
        *next++ = digits[value.data[i] & 15];
    }
    return next;
}

static void append_element(struct buffer *array, warren_bytes value, bool is_binary)
{
    if (!value.data) {
        buffer_append(array, "NULL", 4);
        return;
    }
    char *start = buffer_reserve(array, 2 * value.size + sizeof "\"\\\\x\""), *next = start;
    if (!start)
        return;
    *next++ = '"';
    next = is_binary ? write_hex(next, value) : write_escaped(next, value);
    *next++ = '"';
    array->end += (size_t)(next - start);
}

/* Returns parameter `index` of `row_count` rows from `node` on, or null if memory runs out. */
static const char *encode_array(const struct statement *statement, int index, struct list *node,
                                size_t row_count, struct arena *arena)
{
    [[gnu::cleanup(buffer_release)]] struct buffer array = {};
    bool is_binary = parameter_type_is_binary(&statement->types[index]);
    for (size_t i = 0; i < row_count; i++, node = node->next) {
        buffer_append(&array, i ? "," : "{", 1);
        append_element(&array, row_from_link(node)->values[index], is_binary);
    }
    buffer_append(&array, "}", 1);
    return array.failed ? nullptr
                        : arena_copy(arena, buffer_get_data(&array), buffer_get_size(&array));
}

/* ---- Sending ---- */

/* Enqueues one execution, for `row_count` rows from `node` on. False if memory runs out. */
static bool enqueue_rows(const struct batch *batch, struct list *node, size_t row_count)
{
    const struct statement *statement = batch->statement;
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    const char **values = arena_alloc(&arena, (size_t)statement->count, sizeof *values);
    if (!values)
        return false;
    for (int i = 0; i < statement->count; i++) {
        warren_bytes value = row_from_link(node)->values[i];
        if (statement->form != FORM_ROW_VALUES)
            values[i] = encode_array(statement, i, node, row_count, &arena);
        else if (value.data)
            values[i] = arena_copy(&arena, value.data, value.size);
        else
            continue;
        if (!values[i])
            return false;
    }
    if (statement->form == FORM_BATCH_ARRAYS)
        database_enqueue_query(batch->database, statement->batch_sql, statement->count, values);
    else
        database_enqueue_execute(batch->database, statement->count, values);
    return true;
}

/* ---- Results ---- */

struct result_reader {
    const struct batch *batch;
    struct list *next_row;
    size_t remaining_rows, rows_per_execution;
    bool is_described; /* every further result is that of an execution */
    bool types_changed;
};

static bool has_expected_row_count(const struct batch *batch, const PGresult *result,
                                   size_t expected)
{
    if (PQresultStatus(result) == PGRES_FATAL_ERROR)
        return false;
    /* CrateDB has no triggers, so there a table's row count of 0 always means a skipped row. */
    if (!batch->config->check_count && batch->statement->form != FORM_ROW_VALUES)
        return true;
    if (batch->config->on_conflict != CONFLICT_FAIL &&
        strcmp(PQcmdTuples((PGresult *)result), "0") == 0)
        return true;
    /* For CrateDB's negative count of a failed row, libpq returns "". */
    return strtoull(PQcmdTuples((PGresult *)result), nullptr, 10) >= expected;
}

static void read_result(void *context, const PGresult *result)
{
    struct result_reader *reader = context;
    const struct batch *batch = reader->batch;
    if (!reader->is_described) {
        reader->is_described = PQnparams(result) > 0;
        for (int i = 0; reader->is_described && i < batch->statement->count; i++)
            if (PQparamtype(result, i) != batch->statement->types[i].described_oid)
                reader->types_changed = true;
        return;
    }
    bool is_written = has_expected_row_count(batch, result, reader->rows_per_execution);
    for (size_t i = 0; i < reader->rows_per_execution && reader->remaining_rows > 0; i++) {
        row_from_link(reader->next_row)->is_written = is_written;
        reader->next_row = reader->next_row->next;
        reader->remaining_rows--;
    }
    /* The timeout applies to each execution. */
    batch->database->deadline = clock_now() + batch->config->confirm_timeout;
}

bool execute_rows(const struct batch *batch, size_t row_count, struct error *error)
{
    struct database *database = batch->database;
    struct result_reader reader = {
        .batch = batch,
        .next_row = batch->rows->next,
        .remaining_rows = row_count,
        .rows_per_execution = batch->statement->form == FORM_BATCH_ARRAYS ? row_count : 1,
    };
    database->deadline = clock_now() + batch->config->confirm_timeout;
    database_enqueue_begin(database);
    database_enqueue_prepare(database, batch->statement->row_sql);

    struct list *node = batch->rows->next;
    for (size_t i = 0; i < row_count; i++, node = node->next) {
        row_from_link(node)->is_written = false;
        if (i % reader.rows_per_execution == 0 &&
            !enqueue_rows(batch, node, reader.rows_per_execution)) {
            database_close(database);
            return error_set_no_memory(error);
        }
    }
    bool succeeded = database_sync(database, read_result, &reader, error);
    /* A cast to the former type could alter or reject a value. A reconnect rebuilds the casts. */
    if (reader.types_changed && error->kind != ERROR_CANCELLED) {
        database_close(database);
        return error_set(error, ERROR_TRANSIENT, nullptr, "the type of a column has changed");
    }
    return succeeded;
}
