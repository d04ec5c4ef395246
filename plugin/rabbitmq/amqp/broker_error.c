#include "broker_error.h"

#include <string.h>

#include "parse.h"
#include "value.h"

static bool is_permanent(uint16_t reply_code, amqp_bytes_t reply_text)
{
    switch (reply_code) {
    case AMQP_ACCESS_REFUSED:
    case AMQP_RESOURCE_LOCKED:
    case AMQP_PRECONDITION_FAILED:
    case AMQP_COMMAND_INVALID:
    case AMQP_NOT_ALLOWED:
    case AMQP_NOT_IMPLEMENTED:
        return true;
    default:
        /* RabbitMQ 4 reports the use of a disabled feature as an internal error. */
        return memmem(reply_text.bytes, reply_text.len, "is deprecated", strlen("is deprecated"));
    }
}

bool broker_error_set(struct error *error, uint16_t reply_code, amqp_bytes_t reply_text)
{
    error_set(error, is_permanent(reply_code, reply_text) ? ERROR_PERMANENT : ERROR_TRANSIENT,
              nullptr, "%.*s", BYTES_ARGUMENTS(from_amqp(reply_text)));
    error->code = reply_code;
    return false;
}

/* ---- Conditions ---- */

static bool matches_reply(const struct error *error, uint16_t reply_code, const char *substring)
{
    return error->code == reply_code && strstr(error->text, substring);
}

/* Other brokers word a missing queue differently, so this lists what else RabbitMQ reports as 404.
 * A truncated text may have lost its cause. */
bool broker_error_is_missing_queue(const struct error *error)
{
    static const char *const other_causes[] = {"- no exchange '",   "- home node '",
                                               "' is down",         "is stopped by supervisor",
                                               "' has crashed and", "failed to perform operation",
                                               "due to timeout",    "..."};
    if (matches_reply(error, AMQP_NOT_FOUND, "- no queue '"))
        return true;
    for (size_t i = 0; i < LENGTH(other_causes); i++)
        if (strstr(error->text, other_causes[i]))
            return false;
    return error->code == AMQP_NOT_FOUND;
}

bool broker_error_is_missing_vhost(const struct error *error)
{
    return matches_reply(error, AMQP_NOT_ALLOWED, " not found");
}

bool broker_error_is_vhost_denied(const struct error *error)
{
    return error->code == AMQP_NOT_ALLOWED && !broker_error_is_missing_vhost(error) &&
           !strstr(error->text, "limit");
}

bool broker_error_is_topic_denied(const struct error *error)
{
    return matches_reply(error, AMQP_ACCESS_REFUSED, "access to topic '");
}

bool broker_error_is_exclusive_conflict(const struct error *error)
{
    return matches_reply(error, AMQP_ACCESS_REFUSED, "in exclusive use");
}

bool broker_error_is_consumer_timeout(const struct error *error)
{
    return matches_reply(error, AMQP_PRECONDITION_FAILED, "delivery acknowledgement on channel");
}

bool broker_error_is_queue_limit(const struct error *error)
{
    return matches_reply(error, AMQP_PRECONDITION_FAILED, "queue limit in ");
}

bool broker_error_is_invalid_property(const struct error *error)
{
    return matches_reply(error, AMQP_PRECONDITION_FAILED, "invalid property '");
}

bool broker_error_is_unknown_exchange_type(const struct error *error)
{
    return (error->code == AMQP_PRECONDITION_FAILED || error->code == AMQP_COMMAND_INVALID) &&
           strstr(error->text, " exchange type '");
}

bool broker_error_is_inequivalent(const struct error *error)
{
    return matches_reply(error, AMQP_PRECONDITION_FAILED, "inequivalent");
}

/* ---- "inequivalent arg 'NAME' for ...: received ... but current is VALUE" ---- */

/* Copies the text between `prefix` and the next single quote. Returns null if either is absent. */
static const char *copy_quoted_text(struct arena *arena, const char *text, const char *prefix)
{
    const char *start = strstr(text, prefix);
    if (!start)
        return nullptr;
    start += strlen(prefix);
    const char *end = strchr(start, '\'');
    return end ? arena_copy(arena, start, (size_t)(end - start)) : nullptr;
}

const char *broker_error_get_argument(const struct error *error, struct arena *arena)
{
    return copy_quoted_text(arena, error->text, " arg '");
}

/* VALUE is none, 'TEXT', or the value 'TEXT' of type 'TYPE'. */
bool broker_error_get_current_value(const struct error *error, struct arena *arena,
                                    warren_value *value)
{
    const char *current = strstr(error->text, " but current is ");
    if (!current)
        return false;
    if (strcmp(current, " but current is none") == 0) {
        *value = (warren_value){.type = WARREN_VOID};
        return true;
    }
    /* An Erlang atom with a hyphen, such as an exchange type, has quotes of its own. */
    const char *text = copy_quoted_text(arena, current, strstr(current, " is ''x-") ? "''" : "'");
    if (!text)
        return false;

    int64_t number;
    if (strstr(current, "of type 'bool'"))
        *value = value_from_integer(WARREN_BOOLEAN, strcmp(text, "true") == 0);
    else if (!strstr(current, "of type 'longstr'") && parse_integer(text, &number))
        *value = value_from_integer(WARREN_INT64, number);
    else
        *value = value_from_text(bytes_from_string(text));
    return true;
}
