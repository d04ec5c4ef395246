/* One request to the console's API, with a JSON object as its body and as its response.
 *
 * A handler runs on the main loop, where settings are read and flows run. If it must block on a
 * server, it sets `work`, which runs in its own thread and may access only the request. */
#pragma once

#include <jansson.h>

#include "flow_file.h"
#include "listing.h"
#include "status_json.h"

struct console {
    const char *directory;
    struct supervisor supervisor;
    struct listing_cache listings;
    gint is_shutting_down; /* atomic; if set, worker threads should return soon */
};

enum http_status { HTTP_BAD_REQUEST = 400, HTTP_CONFLICT = 409, HTTP_UNPROCESSABLE = 422 };

struct api_request {
    struct console *console;
    json_t *parameters, *response; /* JSON objects */
    unsigned status;               /* the HTTP status */
    GPtrArray *errors;             /* see error_list.h */

    void (*work)(struct api_request *request);
    struct flow_config flow;
    struct flow_input input;             /* see `api_request_get_input` */
    struct connector_instance *instance; /* owned, and not part of `flow`; may be null */
};

typedef void api_handler_fn(struct api_request *request);

void api_request_init(struct api_request *request, struct console *console);
void api_request_release(struct api_request *request);
/* Returns the input of `request->flow`, or null if the request names no flow. */
const struct flow_input *api_request_get_input(struct api_request *request);

/* These return the parameter `name`: null unless it is a string, and 0 unless it is a positive
 * integer. */
const char *api_request_get_text(const struct api_request *request, const char *name);
uint64_t api_request_get_count(const struct api_request *request, const char *name);
/* Decodes the base64 parameter `name`; `bytes->data` is null if it is absent. If it is invalid,
 * rejects the request and returns false. */
bool api_request_get_bytes(struct api_request *request, const char *name, struct arena *arena,
                           warren_bytes *bytes);

/* Sets the member `name` of the response. Steals the reference to `value`. */
void api_response_set(struct api_request *request, const char *name, json_t *value);
/* These set an error response and return false. `api_request_fail` uses `errors` as its text. */
bool api_request_reject(struct api_request *request, enum http_status status, const char *format,
                        ...) G_GNUC_PRINTF(3, 4);
bool api_request_fail(struct api_request *request);
/* Returns `errors` as a JSON string with one line for each. */
json_t *api_request_format_errors(const struct api_request *request);
/* Sets "errors" in the response to `errors`: {"location", "setting", "message"} for each,
 * without the members that are null. */
void api_response_set_errors(struct api_request *request);
