#include "pause_marker.h"

#include <errno.h>
#include <unistd.h>

#include "state_directory.h"

static char *get_marker_path(const char *flow_path)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, flow_path, -1);
    g_autofree char *name = g_strconcat("paused-", digest, nullptr);
    return state_directory_get_path(name);
}

bool pause_marker_exists(const char *flow_path)
{
    g_autofree char *path = get_marker_path(flow_path);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool pause_marker_set(const char *flow_path, bool is_paused, GError **error)
{
    g_autofree char *path = get_marker_path(flow_path);
    if (is_paused)
        return g_file_set_contents_full(
            path, flow_path, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
            error);
    return unlink(path) == 0 || errno == ENOENT ||
           host_error_set_errno(error, "cannot delete", path);
}
