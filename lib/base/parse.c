#include "parse.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "macros.h"

#define DIGITS "0123456789"
constexpr usec DAY = MINUTE * 60 * 24;
constexpr usec MAX_DURATION = DAY * 366 * 100;

static const struct {
    const char *name;
    usec length;
} units[] = {
    {"d", DAY},    {"h", 60 * MINUTE}, {"m", MINUTE},       {"min", MINUTE},
    {"s", SECOND}, {"sec", SECOND},    {"ms", MILLISECOND},
};

bool parse_boolean(const char *text, bool *value)
{
    static const char *const pairs[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < LENGTH(pairs); i++)
        if (strcasecmp(text, pairs[i]) == 0) {
            *value = i % 2;
            return true;
        }
    return false;
}

bool parse_integer(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && *end == '\0' && errno == 0;
}

static usec read_unit(const char **text)
{
    size_t length = strcspn(*text, DIGITS " ");
    /* A capital M means months in some notations and minutes in others, so it is rejected. */
    if (length == 1 && **text == 'M')
        return 0;
    for (size_t i = 0; i < LENGTH(units); i++)
        if (strlen(units[i].name) == length && strncasecmp(*text, units[i].name, length) == 0) {
            *text += length;
            return units[i].length;
        }
    return 0;
}

/* Not strtod, which follows the host's locale. */
static bool read_amount(const char **text, double *amount)
{
    const char *cursor = *text;
    if (!strspn(cursor, DIGITS))
        return false;
    for (*amount = 0; *cursor >= '0' && *cursor <= '9'; cursor++)
        *amount = *amount * 10 + (*cursor - '0');
    if (*cursor == '.') {
        double digit_value = 1;
        for (cursor++; *cursor >= '0' && *cursor <= '9'; cursor++) {
            digit_value /= 10;
            *amount += digit_value * (*cursor - '0');
        }
    }
    *text = cursor + strspn(cursor, " ");
    return true;
}

bool parse_duration(const char *text, usec unit, usec *value)
{
    double total = 0;
    const char *cursor = text;
    do {
        bool is_first = cursor == text;
        double amount;
        if (!read_amount(&cursor, &amount))
            return false;
        bool has_no_unit = is_first && *cursor == '\0';
        usec length = has_no_unit ? unit : read_unit(&cursor);
        if (length == 0 && !(has_no_unit && amount == 0))
            return false;
        total += amount * (double)length;
        cursor += strspn(cursor, " ");
    } while (*cursor);
    if (!(total <= (double)MAX_DURATION))
        return false;
    *value = (usec)total + (total - (double)(usec)total >= 0.5);
    return true;
}

bool parse_time(const char *text, int64_t *seconds)
{
    struct tm time = {};
    const char *cursor = strptime(text, "%Y-%m-%d", &time);
    if (!cursor || (*cursor != 'T' && *cursor != ' ') ||
        !(cursor = strptime(cursor + 1, "%H:%M:%S", &time)))
        return false;
    if (*cursor == '.')
        cursor += 1 + strspn(cursor + 1, DIGITS);
    if (!(cursor = strptime(cursor, "%z", &time)) || *cursor)
        return false;
    long zone = time.tm_gmtoff;
    int day = time.tm_mday;
    *seconds = timegm(&time) - zone;
    return time.tm_mday == day && *seconds >= 0;
}

struct duration_text format_duration(usec duration)
{
    struct duration_text result = {"0s"};
    size_t unit = 0;
    while (unit + 1 < LENGTH(units) && duration % units[unit].length)
        unit++;
    if (duration)
        snprintf(result.text, sizeof result.text, "%" PRId64 "%s", duration / units[unit].length,
                 units[unit].name);
    return result;
}
