/* The requests that `warren run` answers on its control socket:
 *
 *   {"command": "status", "log": PATH}            {"flows": [STATUS, ...]}; PATH's has its log
 *   {"command": "pause" or "resume", "path": PATH}  {}
 *   {"command": "reload"}                         {"changes": [...]}, or {} without a directory
 *
 * STATUS is from status_to_json(), with "pid", "outdated" if the file is not what runs, and
 * "reloads" for a directory. A failure is {"error": TEXT}. */
#pragma once

#include "service.h"

/* `context` is the service. */
json_t *control_handle_request(void *context, const json_t *request);

/* Returns the STATUS of each flow of every process, by name. Appends the TEXT of each failure to
 * `errors`, which may be null. `log_path` may be null. */
json_t *control_list_flows(const char *log_path, int timeout_ms, json_t *errors);
/* Returns the responses of every process. `path` may be null. */
json_t *control_send_command(const char *command, const char *path, int timeout_ms);
