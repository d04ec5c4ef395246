#include "state_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "host_error.h"

char *state_directory_get_path(const char *name)
{
    const char *override = g_getenv("WARREN_HOME");
    if (override && *override)
        return g_build_filename(override, name, nullptr);
    return g_build_filename(g_get_user_state_dir(), "warren", name, nullptr);
}

bool state_directory_create(GError **error)
{
    g_autofree char *directory = state_directory_get_path("");
    if (g_mkdir_with_parents(directory, 0700) < 0)
        return host_error_set_errno(error, "cannot use the state directory", directory);
    return true;
}

int state_directory_lock(GError **error)
{
    if (!state_directory_create(error))
        return -1;
    g_autofree char *directory = state_directory_get_path("");
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX) == 0)
        return fd;
    host_error_set_errno(error, "cannot use the state directory", directory);
    if (fd >= 0)
        close(fd);
    return -1;
}
