/* Which files of a directory are flows, and the path by which processes recognize the same one. */
#pragma once

#include "host_error.h"

/* Returns true unless `name` is empty or hidden, or has a slash or a control character. */
bool is_plain_name(const char *name);
bool is_flow_file_name(const char *name);
/* Adds the names of the flow files in `directory` to `names`, a set of owned strings. */
bool flow_directory_list_flows(const char *directory, GHashTable *names, GError **error);
/* Returns the absolute path of `file`, with the symbolic links of its directory resolved. The file
 * itself may be a link whose target changes, as in a Kubernetes volume. */
char *resolve_flow_path(const char *file);
