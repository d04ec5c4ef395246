/* Groups and searches failed messages by their text. */
#pragma once

#include <glib.h>

#include <warren/plugin.h>

struct cause_id {
    char text[9];
};

/* Returns `reason` with # for each word that has a digit, such as an id, a number or a time. An
 * exit status, a signal and an HTTP status are kept. */
char *failure_normalize_reason(const char *reason);
/* Returns an id that the reasons with the same normalized form share. */
struct cause_id failure_get_cause_id(const char *reason);

/* Returns a pattern for `text` as it is, in any ASCII case. */
GRegex *failure_compile_search(const char *text);
/* Searches the id, the reason, the properties' values, the headers and the body. */
bool failure_matches_search(const warren_entry *entry, const GRegex *search);
