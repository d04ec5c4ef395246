#include "row.h"

#include <stdlib.h>

#include "template.h"
#include "value.h"

/* PostgreSQL disconnects on a statement of 1 GiB, which would be retried forever as an outage. */
enum { MAX_ROW_SIZE = 128 << 20 };

static warren_bytes format_value(const warren_value *value, char buffer[SCALAR_TEXT_SIZE])
{
    struct tm parts;
    if (value->type == WARREN_TIMESTAMP && value->as.natural <= INT64_MAX &&
        gmtime_r(&(time_t){(time_t)value->as.natural}, &parts))
        return (warren_bytes){.data = buffer,
                              .size = strftime(buffer, SCALAR_TEXT_SIZE, "%FT%TZ", &parts)};
    return value_to_text(value, buffer);
}

static bool evaluate_parameter(const warren_field *parameter, struct variable_scope *scope,
                               warren_bytes *text, struct error *error)
{
    warren_value value = parameter->value;
    if (value.type == WARREN_TEXT &&
        !template_expand(parameter->value.as.bytes, scope, &value, error))
        return false;
    if (value_has_fields(&value))
        return error_set(error, ERROR_PERMANENT, nullptr, "the value for %s is a table or an array",
                         parameter->name.data);
    if (value.type == WARREN_VOID)
        return true;

    char buffer[SCALAR_TEXT_SIZE];
    *text = format_value(&value, buffer);
    if (!value_has_bytes(&value) || !text->data)
        text->data = arena_copy(scope->arena, text->data, text->size);
    if (!text->data)
        return error_set_no_memory(error);
    return true;
}

static struct row *pack_row(const warren_bytes *values, size_t count, struct error *error)
{
    size_t size_bytes = sizeof(struct row) + count * sizeof *values;
    for (size_t i = 0; i < count; i++)
        size_bytes += values[i].size;
    if (size_bytes > MAX_ROW_SIZE) {
        error_set(error, ERROR_PERMANENT, nullptr, "the row is above the limit of %d MiB",
                  MAX_ROW_SIZE >> 20);
        return nullptr;
    }
    struct row *row = calloc(1, size_bytes);
    if (!row) {
        error_set_no_memory(error);
        return nullptr;
    }
    row->size_bytes = size_bytes;
    char *next = (char *)&row->values[count];
    for (size_t i = 0; i < count; i++)
        if (values[i].data) {
            row->values[i] = (warren_bytes){.data = next, .size = values[i].size};
            next = mempcpy(next, values[i].data, values[i].size);
        }
    return row;
}

struct row *row_new(const struct config *config, const warren_message *message,
                    const warren_message *origin)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    warren_fields parameters = config->parameters;
    warren_bytes *values = arena_alloc(&arena, parameters.count, sizeof *values);
    [[gnu::cleanup(variable_scope_release)]] struct variable_scope scope = {
        .message = origin ? origin : message, .body = message->body, .arena = &arena};
    if (!values)
        return nullptr;

    struct error error;
    bool is_evaluated = true;
    for (uint64_t i = 0; is_evaluated && i < parameters.count; i++) {
        is_evaluated = evaluate_parameter(&parameters.items[i], &scope, &values[i], &error);
        /* NULL conflicts with nothing, so each redelivery would add a row. */
        if (is_evaluated && config->is_key[i] && !values[i].data) {
            scope.is_invalid = true;
            is_evaluated =
                error_set(&error, ERROR_PERMANENT, nullptr, "the key column %s has no value",
                          parameters.items[i].name.data);
        }
    }
    struct row *row = is_evaluated ? pack_row(values, parameters.count, &error) : nullptr;
    if (row || error.kind != ERROR_PERMANENT)
        return row;
    row = calloc(1, sizeof *row);
    if (!row)
        return nullptr;
    row->is_invalid = scope.is_invalid;
    row_settle(row, WARREN_REFUSED, error.text);
    return row;
}

void row_free(struct row *row)
{
    arena_release(&row->converted);
    free(row->reason);
    free(row);
}

void row_settle(struct row *row, uint32_t outcome, const char *reason)
{
    free(row->reason);
    row->outcome = outcome;
    row->reason = reason ? strdup(reason) : nullptr;
}

const char *row_get_reason(const struct row *row)
{
    if (row->reason)
        return row->reason;
    return row->outcome == WARREN_CONFIRMED ? "" : "out of memory while storing the reason";
}

void rows_settle(struct list *rows, size_t count, uint32_t outcome, const char *reason,
                 struct list *settled)
{
    for (struct list *node; count && (node = list_pop(rows)); count--) {
        row_settle(row_from_link(node), outcome, reason);
        list_append(settled, node);
    }
}
