/* Errors in a flow's settings or in a blocking call to its plugin, as structured values. The
 * console collects them for its response; the other subcommands pass a null list, which logs them.
 */
#pragma once

#include <glib.h>

struct located_error {
    char *location; /* such as FILE:LINE; null on the command line */
    char *setting;  /* null unless the error concerns one setting */
    char *message;
};

/* Returns an empty array of `struct located_error` that owns its elements. */
GPtrArray *error_list_new(void);
/* Appends an error to `errors` as valid UTF-8, or logs it if `errors` is null. A list holds at most
 * 200 errors, and drops later ones. */
void error_list_report(GPtrArray *errors, const char *location, const char *setting,
                       const char *format, ...) G_GNUC_PRINTF(4, 5);
/* Returns one line "LOCATION: SETTING: MESSAGE" for each error, without a final line feed. */
char *error_list_format(const GPtrArray *errors);
/* For failure_query.on_history_error. */
void log_history_error(const GError *error);
