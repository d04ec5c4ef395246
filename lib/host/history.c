#include "history.h"

#include <fcntl.h>
#include <unistd.h>

#include "message_json.h"
#include "state_directory.h"

bool history_append(json_t *record, GError **error)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) now = g_date_time_new_now(utc);
    g_autofree char *time = g_date_time_format(now, "%Y-%m-%dT%H:%M:%SZ");
    json_object_set_new(record, "time", json_string(time));
    json_object_set_new(record, "user", json_string(g_get_user_name()));
    json_object_set_new(record, "sudo-user", json_string(g_getenv("SUDO_USER")));
    /* The leading LF ends a line that a crash or a full disk has cut short. */
    g_autoptr(GString) line = g_string_new("\n");
    append_json(line, record, false);

    g_autofree char *path = state_directory_get_path(HISTORY_FILE);
    if (!state_directory_create(error))
        return false;
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    bool is_written =
        fd >= 0 && write(fd, line->str, line->len) == (ssize_t)line->len && fdatasync(fd) == 0;
    if (!is_written)
        host_error_set_errno(error, "cannot write to", path);
    if (fd >= 0)
        close(fd);
    return is_written;
}
