/* The console's HTTP server: serves the embedded files, and routes API requests to their
 * handlers. */
#pragma once

#include "api_request.h"
#include "auth.h"

struct server {
    struct console *console;
    struct auth auth;
    struct http_server http;
    unsigned worker_count; /* number of requests with a worker thread */
};

/* Listens on 127.0.0.1; `port` 0 selects a free port. Returns false after logging the error. */
bool server_start(struct server *server, struct console *console, uint16_t port);
char *server_get_url(const struct server *server);
/* Requires that no request has a worker thread. */
void server_stop(struct server *server);
