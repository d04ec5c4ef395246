/* The handlers of the console's API. Each request is POST api/NAME; server.c has the routes. */
#pragma once

#include "api_request.h"

/* flow_handlers.c */
api_handler_fn handle_list_plugins, handle_list_flows, handle_check_flow, handle_save_flow,
    handle_delete_flow, handle_start_flow, handle_stop_flow, handle_reload_flows, handle_add_file;

/* Reads the flow in the parameter "file" into `request->flow`, with the edits in the optional
 * parameter "flow". Validation errors go to `request->errors`, and reject the request unless
 * `allow_invalid` is set. Returns false after rejecting the request. */
bool api_request_read_flow(struct api_request *request, bool allow_invalid);
/* Schedules `work`, after reading the flow if the request has the parameter "file". */
void api_request_schedule(struct api_request *request, api_handler_fn *work);

/* broker_handlers.c */
api_handler_fn handle_test_connection, handle_suggest, handle_peek, handle_send;

/* failure_handlers.c */
api_handler_fn handle_list_failed, handle_read_failed, handle_restore_failed, handle_delete_failed;

/* unassigned_handlers.c */
api_handler_fn handle_list_unassigned, handle_reassign;

/* Converts `message` for display, with at most `max_body_size` bytes of its body. */
json_t *message_to_display_json(const warren_message *message, uint64_t max_body_size);
enum { BODY_PREVIEW_SIZE = 16 << 10, MAX_DISPLAYED_BODY_SIZE = 2 << 20 };

/* credential_handlers.c */
api_handler_fn handle_list_credentials, handle_save_credential, handle_remove_credential;
