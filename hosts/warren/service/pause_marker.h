/* Which flows an operator has paused: a file for each in the state directory, so that a pause
 * outlasts the process. `flow_path` is from resolve_flow_path(). */
#pragma once

#include "host_error.h"

bool pause_marker_exists(const char *flow_path);
bool pause_marker_set(const char *flow_path, bool is_paused, GError **error);
