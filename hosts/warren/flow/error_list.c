#include "error_list.h"

#include "log.h"

enum { MAX_ERROR_COUNT = 200 };

static void free_error(gpointer data)
{
    struct located_error *error = data;
    g_free(error->location);
    g_free(error->setting);
    g_free(error->message);
    g_free(error);
}

GPtrArray *error_list_new(void)
{
    return g_ptr_array_new_with_free_func(free_error);
}

static char *copy_as_utf8(const char *text)
{
    return text ? g_utf8_make_valid(text, -1) : nullptr;
}

/* A setting without a location is a command-line flag. */
static void log_error(const char *location, const char *setting, const char *message)
{
    if (setting)
        log_message(WARREN_LOG_ERROR, location, "%s%s: %s", location ? "" : "--", setting, message);
    else
        log_message(WARREN_LOG_ERROR, location, "%s", message);
}

void error_list_report(GPtrArray *errors, const char *location, const char *setting,
                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!errors) {
        log_error(location, setting, message);
    } else if (errors->len < MAX_ERROR_COUNT) {
        struct located_error error = {.location = copy_as_utf8(location),
                                      .setting = copy_as_utf8(setting),
                                      .message = copy_as_utf8(message)};
        g_ptr_array_add(errors, g_memdup2(&error, sizeof error));
    }
}

char *error_list_format(const GPtrArray *errors)
{
    GString *text = g_string_new(nullptr);
    for (guint i = 0; i < errors->len; i++) {
        const struct located_error *error = errors->pdata[i];
        if (i > 0)
            g_string_append_c(text, '\n');
        if (error->location)
            g_string_append_printf(text, "%s: ", error->location);
        if (error->setting)
            g_string_append_printf(text, "%s: ", error->setting);
        g_string_append(text, error->message);
    }
    return g_string_free(text, false);
}

void log_history_error(const GError *error)
{
    log_message(WARREN_LOG_WARNING, nullptr, "done, but not recorded in the history: %s",
                error->message);
}
