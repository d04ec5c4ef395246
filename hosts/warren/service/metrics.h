/* Serves the health of flows over HTTP: /metrics for Prometheus, and /healthz. */
#pragma once

#include "http.h"
#include "supervisor.h"

struct metrics {
    const struct supervisor *supervisor;
    struct http_server http;
};

/* Listens on `address`, which is PORT or HOST:PORT. Returns an exit status. */
int metrics_start(struct metrics *metrics, const char *address);
void metrics_stop(struct metrics *metrics);
