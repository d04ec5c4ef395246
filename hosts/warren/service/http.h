/* An HTTP server on the main loop. */
#pragma once

#include <glib.h>
#include <microhttpd.h>

struct http_server {
    MHD_AccessHandlerCallback on_request;
    MHD_RequestCompletedCallback on_end; /* may be null */
    void *context;

    struct MHD_Daemon *daemon; /* null unless started */
    guint watch, timer;
    int spare_fd; /* closed during requests, so that one is answered even at the descriptor limit */
};

/* Set `on_request`, `on_end` and `context` first. Returns false and sets errno on failure. */
bool http_start(struct http_server *http, const struct sockaddr *address);
uint16_t http_get_port(const struct http_server *http);
void http_suspend(struct MHD_Connection *connection);
/* Resumes a `connection` that its handler has suspended. Call it on the main loop's thread. */
void http_resume(struct http_server *http, struct MHD_Connection *connection);
/* No connection may be suspended. */
void http_stop(struct http_server *http);

/* Returns the value of the request header `name`, or null. */
const char *http_get_header(struct MHD_Connection *connection, const char *name);
/* `headers` holds pairs of name and value, and ends with a null name. */
enum MHD_Result http_respond(struct MHD_Connection *connection, unsigned status,
                             const char *const headers[][2], const void *body, size_t size);
