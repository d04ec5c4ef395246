#include "setting_value.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "parse.h"

static bool read_number(const struct setting_definition *field, const char *text, int64_t *number)
{
    if (field->type == SETTING_DURATION)
        return parse_duration(text, field->unit, number);
    return parse_integer(text, number);
}

static bool set_type_error(const struct setting_definition *field, const char *text,
                           const char *expected, struct error *error)
{
    char choices[256] = "";
    size_t length = 0;
    for (const struct listed_value *choice = field->choices; choice && length < sizeof choices;
         choice = choice->next) {
        const char *separator = field->type != SETTING_CHOICE ? " or " : length ? ", " : " ";
        length += (size_t)snprintf(choices + length, sizeof choices - length, "%s%s", separator,
                                   choice->value);
    }
    return error_set(error, ERROR_PERMANENT, nullptr, "\"%.80s\" is not %s%s%s%s",
                     field->secret ? "***" : text, expected, choices,
                     field->other_choices ? ", " : "",
                     field->other_choices ? field->other_choices : "");
}

static bool read_within_limits(const struct setting_definition *field, struct setting_value *value,
                               const char *expected, struct error *error)
{
    int64_t limit;
    if (!read_number(field, value->text, &value->number))
        return set_type_error(field, value->text, expected, error);
    if (field->min && read_number(field, field->min, &limit) && value->number < limit)
        return error_set(error, ERROR_PERMANENT, nullptr, "%s is below the minimum of %s",
                         value->text, field->min);
    if (field->max && read_number(field, field->max, &limit) && value->number > limit)
        return error_set(error, ERROR_PERMANENT, nullptr, "%s exceeds the maximum of %s",
                         value->text, field->max);
    return true;
}

bool setting_value_parse(const struct setting_definition *field, const char *text,
                         struct setting_value *value, struct error *error)
{
    *value = (struct setting_value){.text = text};
    for (const struct listed_value *choice = field->choices; choice; choice = choice->next)
        if (strcasecmp(text, choice->value) == 0) {
            value->text = choice->value;
            return true;
        }

    bool is_true;
    switch (field->type) {
    case SETTING_CHOICE:
        if (field->other_choices && fnmatch(field->other_choices, text, 0) == 0)
            return true;
        return set_type_error(field, text, "one of", error);
    case SETTING_BOOLEAN:
        if (!parse_boolean(text, &is_true))
            return set_type_error(field, text, "true or false", error);
        *value = (struct setting_value){is_true ? "true" : "false", is_true};
        return true;
    case SETTING_INTEGER:
        return read_within_limits(field, value, "a whole number", error);
    case SETTING_DURATION:
        return read_within_limits(field, value,
                                  "a duration with its unit, such as 500ms, 30s or 5m", error);
    default:
        if (field->max_length && strlen(text) > (size_t)field->max_length)
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "has %zu bytes, which exceeds the maximum of %lld", strlen(text),
                             (long long)field->max_length);
        return true;
    }
}
