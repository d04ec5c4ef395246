/* The Unix sockets through which `warren status` and the console reach each `warren run`.
 *
 * Each process listens on one in the directory run/ of the state directory, which only its user can
 * enter. A client writes one JSON object and shuts its side down; the server answers with one. */
#pragma once

#include <jansson.h>

#include "host_error.h"

struct control_socket {
    /* Returns the response. `request` is null if it is not JSON. */
    json_t *(*on_request)(void *context, const json_t *request);
    void *context;

    char *path; /* null unless it is listening */
    int fd;
    guint watch;
    GQueue clients;
};

/* Set `on_request` and `context` first. */
bool control_socket_listen(struct control_socket *control, GError **error);
void control_socket_close(struct control_socket *control);

/* Sends `request` to every process, and returns the array of their responses. One that does not
 * answer within `timeout_ms` has the response {"error": TEXT}. */
json_t *control_socket_broadcast(const json_t *request, int timeout_ms);
