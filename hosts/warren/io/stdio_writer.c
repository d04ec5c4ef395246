#include "stdio_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

/* Progress is seen only between writes, so the thread splits larger ones. */
enum { MAX_WRITE_SIZE = 256 << 10 };
/* Once stdout's pipe has been full it gets this size, so that large messages need fewer wake-ups.
 */
enum { LARGE_PIPE_SIZE = 1 << 20 };
/* Written buffers are reused, as a new one costs a page fault for each page. */
enum { MAX_SPARE_COUNT = 8, MAX_SPARE_SIZE = 4 << 20 };

struct chunk {
    int fd;
    GString *text;
    size_t offset; /* of the first byte of `text` that is not yet written */
};

struct writer {
    enum stdio_kind kind;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    GQueue chunks, spare_buffers;
    size_t queued_sizes[STDERR_FILENO + 1];
    bool has_thread, lacks_nowait;
    usec write_time; /* when the first of `chunks` last advanced */

    uint64_t accepted_offset;
    uint64_t written_offset; /* stops at the first error */
    int unread_size;         /* in the kernel, at the last stdout_get_status() */
    struct stdout_status status;
};

static struct writer stdout_writer, stderr_writer, *writers[STDERR_FILENO + 1];

static void init_writer(struct writer *writer, int fd, struct stat *file)
{
    struct stat null_device = {};
    fstat(fd, file);
    stat("/dev/null", &null_device);
    bool is_null = S_ISCHR(file->st_mode) && file->st_rdev == null_device.st_rdev;
    bool is_writable = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    *writer = (struct writer){.kind = !is_writable                        ? STDIO_DEVICE
                                      : S_ISREG(file->st_mode) || is_null ? STDIO_FILE
                                      : S_ISFIFO(file->st_mode)           ? STDIO_PIPE
                                      : S_ISSOCK(file->st_mode)           ? STDIO_SOCKET
                                      : isatty(fd)                        ? STDIO_TERMINAL
                                                                          : STDIO_DEVICE,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
}

static bool has_reader(const struct writer *writer)
{
    return writer->kind != STDIO_FILE && writer->kind != STDIO_DEVICE;
}

static void init_writers(void)
{
    struct stat out = {}, err = {};
    init_writer(&stdout_writer, STDOUT_FILENO, &out);
    init_writer(&stderr_writer, STDERR_FILENO, &err);
    bool is_same_file =
        has_reader(&stdout_writer) && out.st_dev == err.st_dev && out.st_ino == err.st_ino;
    writers[STDOUT_FILENO] = &stdout_writer;
    writers[STDERR_FILENO] = is_same_file ? &stdout_writer : &stderr_writer;
}

static struct writer *get_writer(int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_writers);
    return writers[fd];
}

static struct writer *lock_writer(int fd)
{
    struct writer *writer = get_writer(fd);
    pthread_mutex_lock(&writer->lock);
    return writer;
}

/* ---- Writing ---- */

/* Blocks until a part of `chunk` is written. Returns its size, or a negated errno value. */
static ssize_t write_part(const struct chunk *chunk, size_t max_size)
{
    for (;;) {
        ssize_t count = write(chunk->fd, chunk->text->str + chunk->offset,
                              MIN(chunk->text->len - chunk->offset, max_size));
        if (count >= 0)
            return count;
        if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = chunk->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
}

/* Applies a `result` as write_part() returns it. An error discards the rest of `chunk`. */
static void advance_chunk(struct writer *writer, struct chunk *chunk, ssize_t result)
{
    size_t count = result < 0 ? chunk->text->len - chunk->offset : (size_t)result;
    chunk->offset += count;
    writer->queued_sizes[chunk->fd] -= count;
    if (writer->status.error)
        return;
    if (result < 0)
        writer->status.error = (int)-result;
    else
        writer->written_offset += count;
}

static void recycle_buffer(struct writer *writer, GString *buffer)
{
    if (writer->spare_buffers.length < MAX_SPARE_COUNT && buffer->allocated_len <= MAX_SPARE_SIZE)
        g_queue_push_head(&writer->spare_buffers, g_string_truncate(buffer, 0));
    else
        g_string_free(buffer, true);
}

static void *write_queued_chunks(void *argument)
{
    struct writer *writer = argument;
    pthread_mutex_lock(&writer->lock);
    for (;;) {
        while (!writer->chunks.length)
            pthread_cond_wait(&writer->changed, &writer->lock);
        struct chunk *chunk = g_queue_peek_head(&writer->chunks);
        pthread_mutex_unlock(&writer->lock);
        ssize_t result = write_part(chunk, MAX_WRITE_SIZE);
        pthread_mutex_lock(&writer->lock);
        advance_chunk(writer, chunk, result);
        writer->write_time = clock_now();
        if (chunk->offset == chunk->text->len) {
            recycle_buffer(writer, chunk->text);
            g_free(g_queue_pop_head(&writer->chunks));
        }
    }
    return nullptr;
}

static bool ensure_thread(struct writer *writer)
{
    if (writer->has_thread)
        return true;
    if (writer == &stdout_writer && writer->kind == STDIO_PIPE &&
        fcntl(STDOUT_FILENO, F_GETPIPE_SZ) < LARGE_PIPE_SIZE)
        fcntl(STDOUT_FILENO, F_SETPIPE_SZ, LARGE_PIPE_SIZE);
    pthread_t thread;
    sigset_t full_set, previous_mask;
    sigfillset(&full_set);
    pthread_sigmask(SIG_SETMASK, &full_set, &previous_mask);
    writer->has_thread = pthread_create(&thread, nullptr, write_queued_chunks, writer) == 0;
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    if (writer->has_thread)
        pthread_detach(thread);
    return writer->has_thread;
}

/* Returns the size written. Sockets support RWF_NOWAIT, and so do anonymous pipes on recent
 * kernels. Any error is left for the thread to find again. */
static size_t write_without_waiting(struct writer *writer, int fd, const char *data, size_t size)
{
    if (!size || !has_reader(writer) || writer->chunks.length || writer->lacks_nowait)
        return 0;
    struct iovec bytes = {.iov_base = (char *)data, .iov_len = size};
    ssize_t count = pwritev2(fd, &bytes, 1, -1, RWF_NOWAIT);
    if (count < 0) {
        writer->lacks_nowait = errno != EAGAIN;
        return 0;
    }
    if (!writer->status.error)
        writer->written_offset += (size_t)count;
    return (size_t)count;
}

size_t stdout_try_write(const char *data, size_t size)
{
    struct writer *writer = lock_writer(STDOUT_FILENO);
    size_t count = write_without_waiting(writer, STDOUT_FILENO, data, size);
    writer->accepted_offset += count;
    pthread_mutex_unlock(&writer->lock);
    return count;
}

/* Moves the content of `chunk.text` to the queue without copying it. */
static void enqueue_chunk(struct writer *writer, struct chunk chunk)
{
    GString *source = chunk.text, content = *source;
    chunk.text = writer->spare_buffers.length ? g_queue_pop_head(&writer->spare_buffers)
                                              : g_string_new(nullptr);
    *source = *chunk.text;
    *chunk.text = content;
    if (!writer->chunks.length)
        writer->write_time = clock_now();
    g_queue_push_tail(&writer->chunks, g_memdup2(&chunk, sizeof chunk));
    pthread_cond_signal(&writer->changed);
}

uint64_t stdio_write(int fd, GString *text)
{
    struct writer *writer = lock_writer(fd);
    struct chunk chunk = {
        .fd = fd, .text = text, .offset = write_without_waiting(writer, fd, text->str, text->len)};
    uint64_t end_offset = writer->accepted_offset += text->len;
    writer->queued_sizes[fd] += text->len - chunk.offset;
    if (chunk.offset < text->len && has_reader(writer) && ensure_thread(writer))
        enqueue_chunk(writer, chunk);
    while (chunk.offset < text->len)
        advance_chunk(writer, &chunk, write_part(&chunk, SIZE_MAX));
    pthread_mutex_unlock(&writer->lock);
    g_string_truncate(text, 0);
    return end_offset;
}

size_t stdio_get_queued_size(int fd)
{
    struct writer *writer = lock_writer(fd);
    size_t size = writer->queued_sizes[fd];
    pthread_mutex_unlock(&writer->lock);
    return size;
}

bool stdio_is_stalled(int fd)
{
    struct writer *writer = lock_writer(fd);
    bool stalled =
        writer->queued_sizes[fd] && clock_now() - writer->write_time >= STDIO_STALL_TIMEOUT;
    pthread_mutex_unlock(&writer->lock);
    return stalled;
}

void stdio_flush(void)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        while (stdio_get_queued_size(fd) && !stdio_is_stalled(fd))
            g_usleep(MILLISECOND);
}

/* ---- The state of stdout ---- */

enum stdio_kind stdout_get_kind(void)
{
    return get_writer(STDOUT_FILENO)->kind;
}

static short poll_stdout(void)
{
    struct pollfd request = {.fd = STDOUT_FILENO, .events = POLLOUT};
    while (poll(&request, 1, 0) < 0 && errno == EINTR)
        continue;
    return request.revents;
}

/* Returns true if the reader has read since the last call. `unread_size` also counts the bytes of
 * other writers, and a socket's overhead, so `read_offset` can lag but is never ahead. */
static bool update_read_offset(struct writer *writer)
{
    struct stdout_status *status = &writer->status;
    bool is_socket = writer->kind == STDIO_SOCKET;
    int unread_size = 0;
    if (writer->kind != STDIO_TERMINAL)
        ioctl(STDOUT_FILENO, is_socket ? SIOCOUTQ : FIONREAD, &unread_size);
    /* A peer that closes its socket discards the unread bytes, and the local socket gets an error
     * first. */
    if (is_socket && !status->error && (poll_stdout() & POLLERR))
        status->error = ECONNRESET;
    if (is_socket && status->error)
        return false;
    uint64_t offset = writer->written_offset - MIN(writer->written_offset, (uint64_t)unread_size);
    bool has_read = offset > status->read_offset || unread_size < writer->unread_size;
    if (has_read)
        status->progress_time = clock_now();
    status->read_offset = MAX(status->read_offset, offset);
    writer->unread_size = unread_size;
    return has_read;
}

static void check_reader(struct writer *writer)
{
    /* While chunks are queued, `written_offset` may lag, and the thread will find any error. */
    if (update_read_offset(writer) || writer->chunks.length || writer->status.error ||
        !(poll_stdout() & (POLLERR | POLLHUP)))
        return;
    /* The reader may have read the rest just before it closed. */
    update_read_offset(writer);
    if (writer->unread_size && !writer->status.error)
        writer->status.error = EPIPE;
}

struct stdout_status stdout_get_status(void)
{
    struct writer *writer = lock_writer(STDOUT_FILENO);
    if (!has_reader(writer))
        writer->status.read_offset = writer->written_offset;
    else if (writer->status.read_offset < writer->accepted_offset)
        check_reader(writer);
    struct stdout_status status = writer->status;
    pthread_mutex_unlock(&writer->lock);
    return status;
}

void stdout_clear_error(void)
{
    struct writer *writer = lock_writer(STDOUT_FILENO);
    if (!writer->chunks.length) {
        writer->status.error = 0;
        writer->written_offset = writer->accepted_offset;
    }
    pthread_mutex_unlock(&writer->lock);
}

const char *stdout_find_fault(void)
{
    if (stdout_get_kind() == STDIO_TERMINAL)
        return poll_stdout() == POLLOUT ? nullptr : "the terminal is suspended or disconnected";
    struct stat file;
    struct statvfs file_system;
    struct rlimit size_limit;
    if (fstat(STDOUT_FILENO, &file) < 0 || !S_ISREG(file.st_mode))
        return nullptr;
    if (getrlimit(RLIMIT_FSIZE, &size_limit) == 0 && (rlim_t)file.st_size >= size_limit.rlim_cur)
        return g_strerror(EFBIG);
    if (fstatvfs(STDOUT_FILENO, &file_system) == 0 && file_system.f_blocks && !file_system.f_bavail)
        return g_strerror(ENOSPC);
    return nullptr;
}
