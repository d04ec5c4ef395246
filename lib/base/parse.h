/* Booleans, numbers, durations and times as users type them. */
#pragma once

#include "clock.h"

bool parse_boolean(const char *text, bool *value);
bool parse_integer(const char *text, int64_t *value);
/* Such as 500ms, 1.5s or 1h30m. A number without a unit counts in `unit`; if that is 0, only
 * the number 0 may lack one. */
bool parse_duration(const char *text, usec unit, usec *value);
/* An RFC 3339 time with its zone, as seconds since 1970. */
bool parse_time(const char *text, int64_t *seconds);

struct duration_text {
    char text[32];
};

/* Formats `duration` in the largest unit that divides it. */
struct duration_text format_duration(usec duration);
