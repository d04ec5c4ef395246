#include "host_error.h"

#include <errno.h>

bool host_error_set(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(
        error, g_error_new_valist(g_quark_from_static_string("warren"), 0, format, arguments));
    va_end(arguments);
    return false;
}

bool host_error_set_errno(GError **error, const char *action, const char *path)
{
    return host_error_set(error, "%s %s: %s", action, path, g_strerror(errno));
}
