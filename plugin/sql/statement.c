#include "statement.h"

#include "value.h"

/* ---- SQL text. If memory runs out, the result is empty and `arena->failed` is set. ---- */

static const char *get_text_or_empty(const char *text)
{
    return text ? text : "";
}

/* Returns `name` as an SQL identifier, in `arena`. On failure, returns null and names `setting`. */
static const char *quote_identifier(const struct database *database, warren_bytes name,
                                    const char *setting, struct arena *arena, struct error *error)
{
    char *escaped = PQescapeIdentifier(database->connection, name.data, name.size);
    if (!escaped) {
        const char *reason = PQerrorMessage(database->connection);
        error_set(error, ERROR_PERMANENT, setting, "cannot quote an SQL identifier: %.*s",
                  (int)strcspn(reason, "\n"), reason);
        return nullptr;
    }
    const char *identifier = get_text_or_empty(arena_copy_string(arena, escaped));
    PQfreemem(escaped);
    return identifier;
}

/* `table` is NAME or SCHEMA.NAME. Returns null on failure. */
static const char *quote_table_name(const struct database *database, const char *table,
                                    struct arena *arena, struct error *error)
{
    const char *dot = strchr(table, '.');
    const char *name =
        quote_identifier(database, bytes_from_string(dot ? dot + 1 : table), "table", arena, error);
    if (!name || !dot)
        return name;
    warren_bytes prefix = {.data = table, .size = (uint64_t)(dot - table)};
    const char *schema = quote_identifier(database, prefix, "table", arena, error);
    return schema ? get_text_or_empty(arena_format(arena, "%s.%s", schema, name)) : nullptr;
}

static void add_to_list(struct arena *arena, const char **list, const char *item)
{
    *list = get_text_or_empty(
        arena_format(arena, "%s%s%s", *list, **list ? ", " : "", get_text_or_empty(item)));
}

/* ---- Building ---- */

/* Asks the server for the types of the parameters of `row_sql`. */
static bool describe_parameters(struct statement *statement, struct database *database,
                                struct error *error)
{
    if (statement->arena.failed)
        return error_set_no_memory(error);
    database_enqueue_prepare(database, statement->row_sql);
    if (!database_sync(database, nullptr, nullptr, error))
        return false;
    if (PQnparams(database->result) != statement->count)
        return error_set(error, ERROR_PERMANENT, "parameter",
                         "the statement has %d parameters, and the settings give %d",
                         PQnparams(database->result), statement->count);
    for (int i = 0; i < statement->count; i++) {
        Oid oid = PQparamtype(database->result, i);
        statement->types[i] = (struct parameter_type){.described_oid = oid, .value_oid = oid};
    }
    return true;
}

/* The parts of an insert that depend on the key. */
struct conflict_clause {
    const char *keys, *assignments; /* "a", and "b" = excluded."b" */
};

static void add_to_conflict_clause(struct conflict_clause *clause, const char *column, bool is_key,
                                   struct arena *arena)
{
    if (is_key)
        add_to_list(arena, &clause->keys, column);
    else
        add_to_list(arena, &clause->assignments,
                    arena_format(arena, "%s = excluded.%s", column, column));
}

static const char *format_conflict_clause(struct conflict_clause clause,
                                          enum on_conflict on_conflict, struct arena *arena)
{
    if (on_conflict == CONFLICT_FAIL)
        return "";
    bool updates = on_conflict == CONFLICT_UPDATE && *clause.assignments;
    return get_text_or_empty(arena_format(arena, " ON CONFLICT (%s) DO %s%s", clause.keys,
                                          updates ? "UPDATE SET " : "NOTHING",
                                          updates ? clause.assignments : ""));
}

/* SELECT v1::jsonb FROM unnest($1::text[]) AS batch (v1). One statement cannot update a row twice,
 * so for an update this selects the last message of each key. Returns null on failure. */
static const char *build_batch_query(struct statement *statement, struct database *database,
                                     const struct config *config, struct error *error)
{
    struct arena *arena = &statement->arena;
    const char *casts = "", *arrays = "", *names = "", *keys = "";
    for (int i = 0; i < statement->count; i++) {
        struct parameter_type *type = &statement->types[i];
        if (!parameter_type_resolve(type, type->described_oid, database, arena, error))
            return nullptr;
        const char *cast = arena_format(arena, "v%d::%s", i + 1, type->name);
        add_to_list(arena, &casts, cast);
        add_to_list(arena, &arrays, arena_format(arena, "$%d::text[]", i + 1));
        add_to_list(arena, &names, arena_format(arena, "v%d", i + 1));
        if (config->is_key[i])
            add_to_list(arena, &keys, cast);
    }
    if (config->on_conflict != CONFLICT_UPDATE)
        return get_text_or_empty(
            arena_format(arena, "SELECT %s FROM unnest(%s) AS batch (%s)", casts, arrays, names));
    return get_text_or_empty(
        arena_format(arena,
                     "SELECT DISTINCT ON (%s) %s FROM unnest(%s) WITH ORDINALITY AS batch (%s, "
                     "number) ORDER BY %s, batch.number DESC",
                     keys, casts, arrays, names, keys));
}

/* INSERT INTO "t" ("a") VALUES ($1), and on PostgreSQL also INSERT INTO "t" ("a") SELECT ... */
static bool build_insert(struct statement *statement, struct database *database,
                         const struct config *config, struct error *error)
{
    struct arena *arena = &statement->arena;
    const char *table = quote_table_name(database, config->table, arena, error);
    if (!table)
        return false;
    const char *columns = "", *values = "";
    struct conflict_clause clause = {.keys = "", .assignments = ""};
    for (int i = 0; i < statement->count; i++) {
        const char *column = quote_identifier(database, config->parameters.items[i].name,
                                              "body-column or column", arena, error);
        if (!column)
            return false;
        add_to_list(arena, &columns, column);
        add_to_conflict_clause(&clause, column, config->is_key[i], arena);
        add_to_list(arena, &values, arena_format(arena, "$%d", i + 1));
    }
    const char *conflict = format_conflict_clause(clause, config->on_conflict, arena);
    statement->form = database->is_crate ? FORM_ROW_VALUES : FORM_BATCH_ARRAYS;
    statement->row_sql =
        arena_format(arena, "INSERT INTO %s (%s) VALUES (%s)%s", table, columns, values, conflict);
    if (!describe_parameters(statement, database, error))
        return false;
    if (statement->form == FORM_ROW_VALUES)
        return true;

    const char *query = build_batch_query(statement, database, config, error);
    if (!query)
        return false;
    statement->batch_sql =
        arena_format(arena, "INSERT INTO %s (%s) %s%s", table, columns, query, conflict);
    if (arena->failed)
        return error_set_no_memory(error);
    return true;
}

static bool prepare_user_statement(struct statement *statement, struct database *database,
                                   const struct config *config, struct error *error)
{
    struct arena *arena = &statement->arena;
    statement->form = FORM_ROW_ARRAYS;
    statement->row_sql = config->statement;
    if (!describe_parameters(statement, database, error))
        return false;
    for (int i = 0; i < statement->count; i++) {
        struct parameter_type *type = &statement->types[i];
        if (!parameter_type_resolve(type, type->described_oid, database, arena, error))
            return false;
        if (!type->is_array)
            return error_set(error, ERROR_PERMANENT, "statement",
                             "$%d must be an array: select from unnest($%d::%s[])", i + 1, i + 1,
                             type->name);
        if (!parameter_type_resolve(type, type->element_oid, database, arena, error))
            return false;
    }
    if (!database->is_crate)
        return true;
    /* Without this, INSERT ... SELECT skips a failing row and reports no error. */
    return database_run(database, "SET insert_select_fail_fast = true", 0, nullptr, error);
}

/* ---- Probing ---- */

bool statement_probe(const struct statement *statement, struct database *database,
                     const struct config *config, struct error *error)
{
    if (statement->form == FORM_ROW_VALUES) {
        /* CrateDB checks the table, the columns and the privileges when it parses. */
        database_enqueue_prepare(database, statement->row_sql);
        return database_sync(database, nullptr, nullptr, error);
    }
    const char *sql = statement->batch_sql ? statement->batch_sql : statement->row_sql;
    database_enqueue_begin(database);
    if (!database_run(database, sql, statement->count, statement->empty_arrays, error))
        return false;
    if (config->check_count && strcmp(PQcmdTuples(database->result), "0") != 0)
        return error_set(error, ERROR_PERMANENT, "statement or check-count",
                         "the statement does not count one row for each message");
    return database_roll_back(database, error);
}

bool statement_prepare(struct statement *statement, struct database *database,
                       const struct config *config, struct error *error)
{
    size_t count = config->parameters.count;
    *statement = (struct statement){.count = (int)count};
    statement->types = arena_alloc(&statement->arena, count, sizeof *statement->types);
    statement->empty_arrays = arena_alloc(&statement->arena, count, sizeof(const char *));
    if (!statement->types || !statement->empty_arrays)
        return error_set_no_memory(error);
    for (size_t i = 0; i < count; i++)
        statement->empty_arrays[i] = "{}";

    database_enqueue_begin(database);
    if ((config->table ? build_insert : prepare_user_statement)(statement, database, config,
                                                                error) &&
        database_roll_back(database, error) && statement_probe(statement, database, config, error))
        return true;
    return statement_set_error_setting(config, error);
}

void statement_release(struct statement *statement)
{
    arena_release(&statement->arena);
}

bool statement_set_error_setting(const struct config *config, struct error *error)
{
    if (!error->code || error->code == FAULT_SERVER)
        return false;
    if (error->code == FAULT_PRIVILEGE)
        error->setting = config->credential ? "credential" : "login";
    else if (config->statement)
        error->setting = "statement";
    else if (error->code == FAULT_KEY)
        error->setting = "key-column";
    else
        error->setting = error->code == FAULT_COLUMN ? "body-column or column" : "table";
    return false;
}
