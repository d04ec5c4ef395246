#include "server.h"

#include <errno.h>
#include <netinet/in.h>

#include "embedded.h"
#include "handlers.h"
#include "message_json.h"

#define INDEX_PAGE "hosts/warren/console/web/index.html"

enum { MAX_REQUEST_SIZE = 4 << 20 };

extern const struct embedded_file console_files[];

static const struct {
    const char *name;
    api_handler_fn *handler;
} routes[] = {
    {"plugins", handle_list_plugins},
    {"flows", handle_list_flows},
    {"flow/check", handle_check_flow},
    {"flow/save", handle_save_flow},
    {"flow/delete", handle_delete_flow},
    {"flow/start", handle_start_flow},
    {"flow/reload", handle_reload_flows},
    {"flow/stop", handle_stop_flow},
    {"flow/test", handle_test_connection},
    {"flow/suggest", handle_suggest},
    {"flow/peek", handle_peek},
    {"flow/send", handle_send},
    {"file/add", handle_add_file},
    {"failed/list", handle_list_failed},
    {"failed/read", handle_read_failed},
    {"failed/restore", handle_restore_failed},
    {"failed/delete", handle_delete_failed},
    {"unassigned/list", handle_list_unassigned},
    {"unassigned/reassign", handle_reassign},
    {"credentials", handle_list_credentials},
    {"credential/save", handle_save_credential},
    {"credential/remove", handle_remove_credential},
};

/* The HTTP state of one API request. */
struct http_request {
    struct server *server;
    struct MHD_Connection *connection;
    api_handler_fn *handler; /* null once it has run */
    GString *body;
    struct api_request request;
    GThread *thread;
};

/* ---- Responses ---- */

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status,
                                     const char *type, warren_bytes body)
{
    static const char policy[] =
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Content-Security-Policy", policy},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
        {"Referrer-Policy", "same-origin"},
        {"Cache-Control", "no-store"},
        {nullptr},
    };
    return http_respond(connection, status, headers, body.data, body.size);
}

static enum MHD_Result send_error(struct MHD_Connection *connection, unsigned status,
                                  const char *message)
{
    return send_response(connection, status, "text/plain; charset=utf-8",
                         bytes_from_string(message));
}

static enum MHD_Result serve_file(struct MHD_Connection *connection, const char *name)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    for (const struct embedded_file *file = console_files; file->name; file++)
        for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
            if (strcmp(file->name, name) == 0 && g_str_has_suffix(name, types[i][0]))
                return send_response(connection, MHD_HTTP_OK, types[i][1],
                                     bytes_from_string(file->text));
    return send_error(connection, MHD_HTTP_NOT_FOUND, "the console has no such page");
}

/* ---- API requests ---- */

static void resume_connection(gpointer data)
{
    struct http_request *http_request = data;
    g_thread_join(http_request->thread);
    http_request->server->worker_count--;
    http_resume(&http_request->server->http, http_request->connection);
}

static gpointer run_work(gpointer data)
{
    struct http_request *http_request = data;
    http_request->request.work(&http_request->request);
    g_idle_add_once(resume_connection, http_request);
    return nullptr;
}

/* Returns true if the response is ready, and false if a worker thread was started. */
static bool run_handler(struct http_request *http_request)
{
    struct api_request *request = &http_request->request;
    api_handler_fn *handler = http_request->handler;
    http_request->handler = nullptr;
    request->parameters = json_loadb(http_request->body->str, http_request->body->len, 0, nullptr);
    if (g_atomic_int_get(&request->console->is_shutting_down))
        api_request_reject(request, HTTP_CONFLICT, "the console is closing");
    else if (!json_is_object(request->parameters))
        api_request_reject(request, HTTP_BAD_REQUEST, "a request is a JSON object");
    else
        handler(request);
    if (!request->work)
        return true;
    http_suspend(http_request->connection);
    http_request->server->worker_count++;
    http_request->thread = g_thread_new("api-request", run_work, http_request);
    return false;
}

static enum MHD_Result continue_request(struct http_request *http_request, const char *upload,
                                        size_t *size)
{
    if (*size) {
        g_string_append_len(http_request->body, upload, (gssize)*size);
        *size = 0;
        return MHD_YES;
    }
    if (http_request->handler && !run_handler(http_request))
        return MHD_YES;
    g_autoptr(GString) text = g_string_new(nullptr);
    append_json(text, http_request->request.response, false);
    return send_response(http_request->connection, http_request->request.status, "application/json",
                         (warren_bytes){.data = text->str, .size = text->len});
}

static enum MHD_Result begin_request(struct server *server, struct MHD_Connection *connection,
                                     const char *name, void **state)
{
    const char *length = http_get_header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    guint64 size;
    size_t i = 0;
    while (i < G_N_ELEMENTS(routes) && strcmp(routes[i].name, name) != 0)
        i++;
    if (i == G_N_ELEMENTS(routes))
        return send_error(connection, MHD_HTTP_NOT_FOUND, "the console has no such API route");
    if (!length || http_get_header(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return send_error(connection, MHD_HTTP_LENGTH_REQUIRED, "a request must give its length");
    if (!g_ascii_string_to_unsigned(length, 10, 0, MAX_REQUEST_SIZE, &size, nullptr))
        return send_error(connection, MHD_HTTP_CONTENT_TOO_LARGE,
                          "a request may have at most 4 MiB");

    struct http_request *http_request = *state = g_new(struct http_request, 1);
    *http_request = (struct http_request){.server = server,
                                          .connection = connection,
                                          .handler = routes[i].handler,
                                          .body = g_string_sized_new(size)};
    api_request_init(&http_request->request, server->console);
    return MHD_YES;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *,
                                  const char *upload, size_t *upload_size, void **state)
{
    struct server *server = context;
    const char *rejection_reason;
    if (*state)
        return continue_request(*state, upload, upload_size);
    path = auth_check_request(&server->auth, connection, path, &rejection_reason);
    if (!path)
        return send_error(connection, MHD_HTTP_FORBIDDEN, rejection_reason);
    bool is_api_request = g_str_has_prefix(path, "api/");
    if (strcmp(method, is_api_request ? MHD_HTTP_METHOD_POST : MHD_HTTP_METHOD_GET) != 0)
        return send_error(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                          "the API requires POST, and pages require GET");
    return is_api_request ? begin_request(server, connection, path + strlen("api/"), state)
                          : serve_file(connection, *path ? path : INDEX_PAGE);
}

static void on_completed(void *, struct MHD_Connection *, void **state,
                         enum MHD_RequestTerminationCode)
{
    struct http_request *http_request = g_steal_pointer(state);
    if (!http_request)
        return;
    api_request_release(&http_request->request);
    explicit_bzero(http_request->body->str, http_request->body->len);
    g_string_free(http_request->body, true);
    g_free(http_request);
}

/* ---- Lifecycle ---- */

bool server_start(struct server *server, struct console *console, uint16_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(port),
                                  .sin_addr = {.s_addr = htonl(INADDR_LOOPBACK)}};
    *server = (struct server){
        .console = console,
        .http = {.on_request = on_request, .on_end = on_completed, .context = server}};
    if (!auth_init(&server->auth)) {
        log_failure("cannot generate the console's token");
        return false;
    }
    if (!http_start(&server->http, (struct sockaddr *)&address)) {
        log_failure("cannot listen on 127.0.0.1:%u: %s", port, g_strerror(errno));
        return false;
    }
    return true;
}

char *server_get_url(const struct server *server)
{
    return g_strdup_printf("http://127.0.0.1:%u/%s/", http_get_port(&server->http),
                           server->auth.token);
}

void server_stop(struct server *server)
{
    http_stop(&server->http);
    listing_cache_release(&server->console->listings);
}
