/* Sets a GError and returns false, for `return host_error_set(error, ...)`. */
#pragma once

#include <glib.h>

bool host_error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The message is "ACTION PATH: " followed by the text of `errno`. */
bool host_error_set_errno(GError **error, const char *action, const char *path);
