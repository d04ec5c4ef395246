#include "error.h"

#include <stdarg.h>
#include <stdio.h>

bool error_set(struct error *error, enum error_kind kind, const char *setting, const char *format,
               ...)
{
    struct error formatted = {.kind = kind, .setting = setting};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.text, sizeof formatted.text, format, arguments);
    va_end(arguments);
    *error = formatted;
    return false;
}

bool error_set_no_memory(struct error *error)
{
    return error_set(error, ERROR_TRANSIENT, nullptr, "out of memory");
}

bool error_set_cancelled(struct error *error)
{
    return error_set(error, ERROR_CANCELLED, nullptr, "stopped");
}

const char *error_get_full_text(struct error *error)
{
    if (error->setting)
        error_set(error, error->kind, nullptr, "%s (check the setting %s)", error->text,
                  error->setting);
    return error->text;
}
