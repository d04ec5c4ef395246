#include "passthrough.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>

#include "stdio_writer.h"

enum {
    READ_SIZE = 64 << 10,
    MAX_PIPE_SIZE = 1 << 20, /* Linux's default for fs.pipe-max-size */
    MAX_QUEUED_SIZE = 1 << 20,
    MAX_RETRY_DELAY_MS = 50,
};

constexpr usec CLOSE_TIMEOUT = SECOND;

struct passthrough {
    GList link;
    GQueue *list;
    struct printer *printer;
    int fd;       /* -1 after EOF */
    guint source; /* watches `fd`; while blocked, a timer */
    bool detached, printed;
    usec block_start; /* 0 unless blocked */
    usec blocked_time;
};

static void end_blocked_period(struct passthrough *passthrough)
{
    if (!passthrough->block_start)
        return;
    passthrough->blocked_time += clock_now() - passthrough->block_start;
    passthrough->block_start = 0;
    passthrough->printer->blocked_count--;
}

static void close_pipe(struct passthrough *passthrough)
{
    end_blocked_period(passthrough);
    g_clear_handle_id(&passthrough->source, g_source_remove);
    if (passthrough->fd >= 0)
        close(passthrough->fd);
    passthrough->fd = -1;
}

static void free_passthrough(struct passthrough *passthrough)
{
    close_pipe(passthrough);
    g_queue_unlink(passthrough->list, &passthrough->link);
    g_free(passthrough);
}

/* Calls read() once. Returns false if the pipe is empty or at EOF. */
static bool copy_output(struct passthrough *passthrough)
{
    char bytes[READ_SIZE];
    ssize_t count = passthrough->fd < 0 ? 0 : read(passthrough->fd, bytes, sizeof bytes);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        close_pipe(passthrough);
    if (count <= 0)
        return false;
    g_string_append_len(passthrough->printer->lines, bytes, count);
    printer_flush(passthrough->printer);
    passthrough->printed = true;
    return true;
}

static bool is_queue_full(const struct passthrough *passthrough)
{
    return !passthrough->printer->broken && stdio_get_queued_size(STDOUT_FILENO) > MAX_QUEUED_SIZE;
}

static gboolean on_readable(int fd, GIOCondition condition, gpointer data);

static void watch_pipe(gpointer data)
{
    struct passthrough *passthrough = data;
    if (is_queue_full(passthrough)) {
        usec delay_ms = (clock_now() - passthrough->block_start) / MILLISECOND;
        passthrough->source = g_timeout_add_once((guint)CLAMP(delay_ms, 1, MAX_RETRY_DELAY_MS),
                                                 watch_pipe, passthrough);
        return;
    }
    end_blocked_period(passthrough);
    passthrough->source =
        g_unix_fd_add(passthrough->fd, G_IO_IN | G_IO_HUP, on_readable, passthrough);
}

static gboolean on_readable(int, GIOCondition, gpointer data)
{
    struct passthrough *passthrough = data;
    if (copy_output(passthrough) && is_queue_full(passthrough)) {
        g_source_remove(passthrough->source);
        passthrough->source = g_timeout_add_once(1, watch_pipe, passthrough);
        passthrough->block_start = clock_now();
        passthrough->printer->blocked_count++;
        printer_flush(passthrough->printer);
    } else if (passthrough->fd < 0 && passthrough->detached) {
        free_passthrough(passthrough);
    }
    return G_SOURCE_CONTINUE;
}

struct passthrough *passthrough_open(struct printer *printer, GQueue *list, int *write_fd)
{
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) < 0)
        return nullptr;
    fcntl(pipe_fds[0], F_SETFL, O_NONBLOCK);
    struct passthrough *passthrough = g_new(struct passthrough, 1);
    *passthrough = (struct passthrough){
        .link = {.data = passthrough},
        .list = list,
        .printer = printer,
        .fd = pipe_fds[0],
        .source = g_unix_fd_add(pipe_fds[0], G_IO_IN | G_IO_HUP, on_readable, passthrough)};
    g_queue_push_tail_link(list, &passthrough->link);
    *write_fd = pipe_fds[1];
    return passthrough;
}

usec passthrough_take_blocked_time(struct passthrough *passthrough)
{
    usec now = clock_now(), blocked_time = passthrough->blocked_time;
    if (passthrough->block_start) {
        blocked_time += now - passthrough->block_start;
        passthrough->block_start = now;
    }
    passthrough->blocked_time = 0;
    return blocked_time;
}

bool passthrough_detach(struct passthrough *passthrough)
{
    for (int i = 0; i < MAX_PIPE_SIZE / READ_SIZE && copy_output(passthrough); i++)
        continue;
    bool printed = passthrough->printed;
    passthrough->detached = true;
    if (passthrough->fd < 0)
        free_passthrough(passthrough);
    return printed;
}

static bool wait_for_output(const struct passthrough *passthrough, usec deadline)
{
    struct pollfd request = {.fd = passthrough->fd, .events = POLLIN};
    usec timeout = deadline - clock_now();
    return passthrough->detached && passthrough->fd >= 0 && timeout > 0 &&
           !is_queue_full(passthrough) && poll(&request, 1, (int)(timeout / MILLISECOND)) > 0;
}

void passthrough_close_all(GQueue *list)
{
    usec deadline = clock_now() + CLOSE_TIMEOUT;
    for (GList *link = list->head, *next; link; link = next) {
        next = link->next;
        while (wait_for_output(link->data, deadline))
            copy_output(link->data);
        free_passthrough(link->data);
    }
}
