/* An error: a message for the user, with the setting that should change. */
#pragma once

#include <stdint.h>

#include "macros.h"

enum error_kind {
    ERROR_TRANSIENT, /* a retry may succeed */
    ERROR_PERMANENT, /* a setting or the server must change first */
    ERROR_CANCELLED, /* the connector is stopping */
};

enum { ERROR_TEXT_SIZE = 768 };

struct error {
    enum error_kind kind;
    uint16_t code;       /* the server's error code, or 0 */
    const char *setting; /* static; null if no setting is the cause */
    char text[ERROR_TEXT_SIZE];
};

/* All of these return false, for `return error_set(...)`. The arguments may quote error->text. */
bool error_set(struct error *error, enum error_kind kind, const char *setting, const char *format,
               ...) PRINTF_LIKE(4, 5);
bool error_set_no_memory(struct error *error);
bool error_set_cancelled(struct error *error);

/* The text followed by the setting to check, for interfaces that have no separate field for it. */
const char *error_get_full_text(struct error *error);
