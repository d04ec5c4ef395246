#include "control_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "message_json.h"
#include "state_directory.h"

#define SOCKET_SUFFIX ".socket"

enum { MAX_REQUEST_SIZE = 64 << 10, BACKLOG = 64, ACCEPT_RETRY_DELAY_MS = 100 };

/* Calls bind() or connect(). The path of `directory` may be longer than an address can be. */
static bool use_address(int fd, const char *directory, const char *name, bool is_server)
{
    int directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory_fd < 0)
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory_fd,
               name);
    int result = is_server ? bind(fd, (struct sockaddr *)&address, sizeof address)
                           : connect(fd, (struct sockaddr *)&address, sizeof address);
    int error = errno;
    close(directory_fd);
    errno = error;
    return result == 0;
}

/* Appends what `fd` has to `text`, up to `max_size`. Returns 0 at EOF, and else an errno value. */
static int read_available(int fd, GString *text, size_t max_size)
{
    char bytes[4096];
    ssize_t count;
    while ((count = read(fd, bytes, sizeof bytes)) > 0)
        if (g_string_append_len(text, bytes, count)->len > max_size)
            return EMSGSIZE;
    return count == 0 ? 0 : errno;
}

/* ---- The server ---- */

struct client {
    GList link;
    struct control_socket *control;
    int fd;
    guint watch;
    GString *text; /* the request so far, and then the rest of the response */
};

static void client_free(struct client *client)
{
    g_queue_unlink(&client->control->clients, &client->link);
    g_source_remove(client->watch);
    close(client->fd);
    g_string_free(client->text, true);
    g_free(client);
}

static gboolean on_writable(int fd, GIOCondition, gpointer data)
{
    struct client *client = data;
    ssize_t count = send(fd, client->text->str, client->text->len, MSG_NOSIGNAL);
    if (count > 0)
        g_string_erase(client->text, 0, count);
    if (!client->text->len || (count < 0 && errno != EAGAIN))
        client_free(client);
    return G_SOURCE_CONTINUE;
}

static gboolean on_readable(int fd, GIOCondition, gpointer data)
{
    struct client *client = data;
    int error = read_available(fd, client->text, MAX_REQUEST_SIZE);
    if (error && error != EAGAIN)
        client_free(client);
    if (error)
        return G_SOURCE_CONTINUE;
    json_auto_t *request = json_loadb(client->text->str, client->text->len, 0, nullptr);
    json_auto_t *response = client->control->on_request(client->control->context, request);
    append_json(g_string_truncate(client->text, 0), response, false);
    client->watch = g_unix_fd_add(fd, G_IO_OUT | G_IO_ERR | G_IO_HUP, on_writable, client);
    return G_SOURCE_REMOVE;
}

static gboolean on_connection(int fd, GIOCondition condition, gpointer data);

static void watch_listener(gpointer data)
{
    struct control_socket *control = data;
    control->watch = g_unix_fd_add(control->fd, G_IO_IN, on_connection, control);
}

static gboolean on_connection(int fd, GIOCondition, gpointer data)
{
    struct control_socket *control = data;
    int client_fd = accept4(fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client_fd < 0) { /* at the descriptor limit, the listener would stay readable */
        control->watch = g_timeout_add_once(ACCEPT_RETRY_DELAY_MS, watch_listener, control);
        return G_SOURCE_REMOVE;
    }
    struct client *client = g_new(struct client, 1);
    *client = (struct client){
        .link = {.data = client},
        .control = control,
        .fd = client_fd,
        .watch = g_unix_fd_add(client_fd, G_IO_IN | G_IO_ERR | G_IO_HUP, on_readable, client),
        .text = g_string_new(nullptr)};
    g_queue_push_tail_link(&control->clients, &client->link);
    return G_SOURCE_CONTINUE;
}

bool control_socket_listen(struct control_socket *control, GError **error)
{
    g_autofree char *directory = state_directory_get_path("run");
    if (g_mkdir_with_parents(directory, 0700) < 0 || chmod(directory, 0700) < 0)
        return host_error_set_errno(error, "cannot use", directory);
    /* Processes in different containers can have one pid. The suffix is added last, because a
     * client deletes a socket that is not listening. */
    g_autofree char *name = g_strdup_printf("%d-%08x", getpid(), g_random_int());
    g_autofree char *bound_path = g_build_filename(directory, name, nullptr);
    g_autofree char *path = g_strconcat(bound_path, SOCKET_SUFFIX, nullptr);
    control->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (control->fd < 0 || !use_address(control->fd, directory, name, true) ||
        listen(control->fd, BACKLOG) < 0 || rename(bound_path, path) < 0) {
        host_error_set_errno(error, "cannot listen on", path);
        unlink(bound_path);
        close(control->fd);
        return false;
    }
    control->path = g_steal_pointer(&path);
    watch_listener(control);
    return true;
}

void control_socket_close(struct control_socket *control)
{
    if (!control->path)
        return;
    for (GList *link = control->clients.head, *next; link; link = next) {
        next = link->next;
        client_free(link->data);
    }
    g_source_remove(control->watch);
    unlink(control->path);
    close(control->fd);
    g_clear_pointer(&control->path, g_free);
}

/* ---- The client ---- */

/* Returns 0 or an errno value. */
static int exchange(const char *directory, const char *name, const GString *request, int timeout_ms,
                    GString *response)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    struct timeval timeout = {.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000L};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    bool is_sent = use_address(fd, directory, name, false) &&
                   send(fd, request->str, request->len, MSG_NOSIGNAL) >= 0 &&
                   shutdown(fd, SHUT_WR) == 0;
    int error = is_sent ? read_available(fd, response, SIZE_MAX) : errno;
    close(fd);
    return error;
}

/* Returns null if the process has ended. */
static json_t *call_process(const char *directory, const char *name, const GString *request,
                            int timeout_ms)
{
    g_autoptr(GString) response = g_string_new(nullptr);
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    int error = exchange(directory, name, request, timeout_ms, response);
    if (error == ECONNREFUSED)
        unlink(path);
    if (!error || error == ECONNREFUSED || error == ENOENT || error == ECONNRESET || error == EPIPE)
        return json_loadb(response->str, response->len, JSON_ALLOW_NUL, nullptr);
    g_autofree char *text =
        g_strdup_printf("process %.*s does not answer: %s", (int)strcspn(name, "-"), name,
                        g_strerror(error == EAGAIN ? ETIMEDOUT : error));
    return json_pack("{ss}", "error", text);
}

json_t *control_socket_broadcast(const json_t *request, int timeout_ms)
{
    g_autofree char *directory = state_directory_get_path("run");
    g_autoptr(GError) error = nullptr;
    g_autoptr(GDir) listing = g_dir_open(directory, 0, &error);
    if (error && !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return json_pack("[{ss}]", "error", error->message);
    g_autoptr(GString) text = g_string_new(nullptr);
    append_json(text, request, false);
    json_t *responses = json_array();
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, SOCKET_SUFFIX))
            json_array_append_new(responses, call_process(directory, name, text, timeout_ms));
    return responses;
}
