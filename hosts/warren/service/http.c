#include "http.h"

#include <glib-unix.h>
#include <sys/eventfd.h>

enum { MAX_CONNECTIONS = 64, IDLE_TIMEOUT_SECONDS = 60 };

static void close_spare_fd(struct http_server *http)
{
    if (http->spare_fd >= 0)
        close(http->spare_fd);
    http->spare_fd = -1;
}

static void run_daemon(gpointer data)
{
    struct http_server *http = data;
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    g_clear_handle_id(&http->timer, g_source_remove);
    close_spare_fd(http);
    MHD_run(http->daemon);
    http->spare_fd = eventfd(0, EFD_CLOEXEC);
    if (MHD_get_timeout(http->daemon, &timeout_ms) == MHD_YES)
        http->timer = g_timeout_add_once((guint)timeout_ms, run_daemon, http);
}

static gboolean on_readable(int, GIOCondition, gpointer data)
{
    run_daemon(data);
    return G_SOURCE_CONTINUE;
}

bool http_start(struct http_server *http, const struct sockaddr *address)
{
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME |
                     (address->sa_family == AF_INET6 ? MHD_USE_IPv6 : 0);
    http->daemon = MHD_start_daemon(flags, 0, nullptr, nullptr, http->on_request, http->context,
                                    MHD_OPTION_SOCK_ADDR, address, MHD_OPTION_NOTIFY_COMPLETED,
                                    http->on_end, http->context, MHD_OPTION_CONNECTION_LIMIT,
                                    (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                                    (unsigned)IDLE_TIMEOUT_SECONDS, MHD_OPTION_END);
    if (!http->daemon)
        return false;
    http->spare_fd = eventfd(0, EFD_CLOEXEC);
    int fd = MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    http->watch = g_unix_fd_add(fd, G_IO_IN, on_readable, http);
    return true;
}

uint16_t http_get_port(const struct http_server *http)
{
    return MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
}

void http_suspend(struct MHD_Connection *connection)
{
    MHD_suspend_connection(connection);
}

void http_resume(struct http_server *http, struct MHD_Connection *connection)
{
    MHD_resume_connection(connection);
    run_daemon(http);
}

void http_stop(struct http_server *http)
{
    g_clear_handle_id(&http->watch, g_source_remove);
    g_clear_handle_id(&http->timer, g_source_remove);
    if (http->daemon)
        close_spare_fd(http);
    g_clear_pointer(&http->daemon, MHD_stop_daemon);
}

const char *http_get_header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

enum MHD_Result http_respond(struct MHD_Connection *connection, unsigned status,
                             const char *const headers[][2], const void *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    for (size_t i = 0; headers[i][0]; i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}
