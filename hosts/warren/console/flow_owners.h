/* Finds what runs the flow in a request's "file": the console itself, or a `warren run`. */
#pragma once

#include "api_request.h"

/* Returns null if the console has never started that file. */
struct supervised_flow *find_own_flow(const struct api_request *request);
/* Returns the status of every flow that a `warren run` has. That of `log_file`, a file of the
 * console's directory or null, includes its log. */
json_t *list_service_flows(const struct console *console, const char *log_file);
/* Returns a new reference to the flow's status, from the console or from `service_flows`; null if
 * neither has it. */
json_t *get_flow_status(const struct api_request *request, const json_t *service_flows,
                        bool with_log);
/* Returns false if no `warren run` has the flow. Otherwise sends `command`, and rejects `request`
 * if that fails. So it does if a process does not answer, since that one may have the flow. */
bool forward_to_service(struct api_request *request, const char *command);
