#include "error_class.h"

#include <fnmatch.h>
#include <string.h>

#include "macros.h"

struct rule {
    const char *pattern; /* for fnmatch; the first rule that matches applies */
    struct error_class class;
};

/* Matched against the SQLSTATE. Most codes can be a row's fault, because a type's input function
 * or a trigger may raise any of them: ltree raises 42601, regclass 42P01 and PostGIS XX000. */
static const struct rule SQLSTATE_RULES[] = {
    {"08*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a connection has failed"}},
    {"2200H", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a sequence is exhausted"}},
    {"25006", {SCOPE_ENVIRONMENT, FAULT_SERVER, "the database is read-only"}},
    {"25*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "the transaction state is invalid"}},
    {"28*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "authorization has failed"}},
    {"40*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a deadlock or a serialization failure"}},
    {"53100", {SCOPE_ENVIRONMENT, FAULT_SERVER, "the disk is full"}},
    {"53*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "the server is out of resources"}},
    {"55006", {SCOPE_ENVIRONMENT, FAULT_SERVER, "an object is in use"}},
    {"55P03", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a lock is not available"}},
    {"57014", {SCOPE_ENVIRONMENT, FAULT_SERVER, "the statement timed out or was cancelled"}},
    {"57*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "the server has terminated the session"}},
    {"58*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "an I/O error on the server"}},
    {"HV*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a foreign data wrapper has failed"}},
    {"XX00[12]", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a table or an index is corrupt"}},
    {"42501", {SCOPE_ENVIRONMENT, FAULT_PRIVILEGE, "permission denied"}},
    {"42P01", {SCOPE_ROW, FAULT_TABLE, "a table does not exist"}},
    {"3F*", {SCOPE_ROW, FAULT_TABLE, "a schema does not exist"}},
    {"42703", {SCOPE_ROW, FAULT_COLUMN, "a column does not exist"}},
    {"42P10", {SCOPE_ROW, FAULT_KEY, "no unique constraint has the key's columns"}},
    {"428C9", {SCOPE_ROW, FAULT_COLUMN, "a column is generated"}},
    {"55*", {SCOPE_ROW, FAULT_SERVER, "an object is not in the required state"}},
    {"XX*", {SCOPE_ROW, FAULT_SERVER, "an internal error of the server"}},
    {"*", {SCOPE_ROW, FAULT_STATEMENT, "the statement has failed"}},
};

/* Matched against the message of XX000, which CrateDB sends for nearly every error. The rules for
 * a row come first, because their messages quote values that could match another pattern. */
static const struct rule CRATE_MESSAGE_RULES[] = {
    {"Cannot cast *", {SCOPE_ROW, FAULT_STATEMENT, "a value has the wrong type"}},
    {"For input string: *", {SCOPE_ROW, FAULT_STATEMENT, "a value has the wrong type"}},
    {"Validation failed for *", {SCOPE_ROW, FAULT_STATEMENT, "a value is invalid"}},
    {"*com.fasterxml.jackson.*", {SCOPE_ROW, FAULT_STATEMENT, "a value is not valid JSON"}},
    {"'*' is too long for *", {SCOPE_ROW, FAULT_STATEMENT, "a value is too long"}},
    {"\"*\" must not be null", {SCOPE_ROW, FAULT_STATEMENT, "a value is NULL"}},
    {"Failed CONSTRAINT *", {SCOPE_ROW, FAULT_STATEMENT, "a constraint is violated"}},
    {"Missing '*' privilege *", {SCOPE_ENVIRONMENT, FAULT_PRIVILEGE, "permission denied"}},
    {"blocked by: *", {SCOPE_ENVIRONMENT, FAULT_SERVER, "the table or the cluster is blocked"}},
    {"Only read operations *", {SCOPE_ENVIRONMENT, FAULT_SERVER, "the node is read-only"}},
    {"*primary shard is not active*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a shard is unavailable"}},
    {"*Not enough active copies*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a shard is unavailable"}},
    {"*shard * is not available", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a shard is unavailable"}},
    {"no such shard*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a shard is unavailable"}},
    {"*Data too large*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a circuit breaker has tripped"}},
    {"*breaker would use *", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a circuit breaker has tripped"}},
    {"rejected execution *", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a node is overloaded"}},
    {"node closed *", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a node is unavailable"}},
    {"\\[*] disconnected", {SCOPE_ENVIRONMENT, FAULT_SERVER, "a node is unavailable"}},
    {"Job killed*", {SCOPE_ENVIRONMENT, FAULT_SERVER, "the statement was cancelled"}},
    {"*", {SCOPE_UNKNOWN, FAULT_STATEMENT, "the statement has failed"}},
};

const char *get_error_field(const PGresult *error, int field)
{
    const char *text = PQresultErrorField(error, field);
    return text ? text : "";
}

static bool has_field_value(const PGresult *error, int field, const char *expected)
{
    return strcmp(get_error_field(error, field), expected) == 0;
}

static struct error_class match_rules(const struct rule *rules, size_t count, const char *text)
{
    size_t index = 0;
    while (index < count - 1 && fnmatch(rules[index].pattern, text, 0) != 0)
        index++;
    return rules[index].class;
}

/* Returns true if a row-level security policy or a trigger's RAISE has rejected the row. */
static bool is_explicit_rejection(const PGresult *error)
{
    return has_field_value(error, PG_DIAG_SOURCE_FUNCTION, "ExecWithCheckOptions") ||
           has_field_value(error, PG_DIAG_SOURCE_FUNCTION, "exec_stmt_raise");
}

/* Returns true if the error is in SQL text that no row has influenced: in the statement, or in a
 * trigger, which a probe on no rows does not run. The text of an EXECUTE may come from the row. */
static bool is_in_static_sql(const PGresult *error)
{
    const char *context = get_error_field(error, PG_DIAG_CONTEXT);
    if (!*context)
        return PQresultErrorField(error, PG_DIAG_STATEMENT_POSITION) != nullptr;
    if (is_explicit_rejection(error) ||
        memmem(context, strcspn(context, "\n"), "EXECUTE", strlen("EXECUTE")))
        return false;
    /* A field that NEW lacks is reported as 42703, with no position. */
    return PQresultErrorField(error, PG_DIAG_INTERNAL_POSITION) != nullptr ||
           has_field_value(error, PG_DIAG_SQLSTATE, "42703");
}

struct error_class classify_error(const PGresult *error, bool is_crate)
{
    const char *sqlstate = get_error_field(error, PG_DIAG_SQLSTATE);
    if (is_crate && strcmp(sqlstate, "XX000") == 0)
        return match_rules(CRATE_MESSAGE_RULES, LENGTH(CRATE_MESSAGE_RULES),
                           get_error_field(error, PG_DIAG_MESSAGE_PRIMARY));

    struct error_class class = match_rules(SQLSTATE_RULES, LENGTH(SQLSTATE_RULES), sqlstate);
    if (class.fault == FAULT_PRIVILEGE && is_explicit_rejection(error))
        class.scope = SCOPE_ROW;
    else if (is_in_static_sql(error))
        class.scope = SCOPE_ENVIRONMENT;
    return class;
}

bool is_invalid_value_error(const PGresult *error)
{
    /* Data exceptions, NOT NULL, CHECK, a syntax error in a type's input, and a value above a
     * limit. */
    static const char *const patterns[] = {"22*", "23502", "23514", "42601", "54*"};
    if (has_field_value(error, PG_DIAG_SOURCE_FUNCTION, "ExecFindPartition"))
        return false;
    for (size_t i = 0; i < LENGTH(patterns); i++)
        if (fnmatch(patterns[i], get_error_field(error, PG_DIAG_SQLSTATE), 0) == 0)
            return true;
    return false;
}
