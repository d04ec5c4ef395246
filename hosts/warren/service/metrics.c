#include "metrics.h"

#include <errno.h>
#include <netdb.h>

#include "prometheus_format.h"

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *, const char *,
                                  size_t *, void **) /* NOLINT(readability-non-const-parameter) */
{
    const struct metrics *metrics = context;
    g_autoptr(GString) text = g_string_new(nullptr);
    unsigned status = MHD_HTTP_OK;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        status = MHD_HTTP_METHOD_NOT_ALLOWED;
    else if (strcmp(path, "/metrics") == 0)
        format_metrics(text, metrics->supervisor);
    else if (strcmp(path, "/healthz") != 0)
        status = MHD_HTTP_NOT_FOUND;
    else if (!format_health(text, metrics->supervisor))
        status = MHD_HTTP_SERVICE_UNAVAILABLE;

    static const char *const headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8"}, {nullptr}};
    return http_respond(connection, status, headers, text->str, text->len);
}

static struct addrinfo *resolve_address(const char *address)
{
    address += *address == ':';
    g_autofree char *uri =
        g_strconcat(strchr(address, ':') ? "http://" : "http://127.0.0.1:", address, nullptr);
    g_autofree char *host = nullptr;
    int port;
    if (!g_uri_split_network(uri, G_URI_FLAGS_NONE, nullptr, &host, &port, nullptr) || port <= 0)
        return nullptr;
    g_autofree char *service = g_strdup_printf("%d", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV},
                    *addresses = nullptr;
    return getaddrinfo(host, service, &hints, &addresses) == 0 ? addresses : nullptr;
}

int metrics_start(struct metrics *metrics, const char *address)
{
    struct addrinfo *addresses = resolve_address(address);
    if (!addresses)
        return log_usage_error("--metrics: \"%s\" is not a PORT, or a HOST:PORT of this machine",
                               address);
    metrics->http = (struct http_server){.on_request = on_request, .context = metrics};
    int status =
        http_start(&metrics->http, addresses->ai_addr)
            ? EXIT_SUCCESS
            : log_failure("--metrics: cannot listen on %s: %s", address, g_strerror(errno));
    freeaddrinfo(addresses);
    return status;
}

void metrics_stop(struct metrics *metrics)
{
    http_stop(&metrics->http);
}
