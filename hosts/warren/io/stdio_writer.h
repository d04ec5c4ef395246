/* Writes to stdout and stderr without blocking the caller, and tracks what stdout's reader has
 * read.
 *
 * The descriptors are shared with other processes, so their O_NONBLOCK flag is left alone: what
 * cannot be written at once is queued for a thread. If both are the same pipe, socket or terminal,
 * they share one queue, so a log line never splits a message. Any thread may call these functions.
 */
#pragma once

#include <glib.h>

#include "clock.h"

/* A reader that reads nothing for this long is reported as stalled. */
constexpr usec STDIO_STALL_TIMEOUT = 3 * SECOND;

enum stdio_kind {
    STDIO_FILE,     /* a regular file or /dev/null, open for writing */
    STDIO_DEVICE,   /* anything else that has no reader to wait for */
    STDIO_TERMINAL, /* a byte counts as read once it is written */
    STDIO_PIPE,
    STDIO_SOCKET, /* over TCP, a byte counts as read once the peer's kernel has acknowledged it */
};

struct stdout_status {
    uint64_t read_offset; /* every byte before this offset has been read */
    usec progress_time;   /* when the reader was last seen to read */
    int error;            /* an errno value if `read_offset` can no longer advance, else 0 */
};

/* Writes `text` to `fd`, which is STDOUT_FILENO or STDERR_FILENO, and leaves `text` empty. Returns
 * the offset of its end. */
uint64_t stdio_write(int fd, GString *text);
/* Writes as much of `data` to stdout as is possible without blocking, and returns that size. */
size_t stdout_try_write(const char *data, size_t size);
/* The number of bytes for `fd` that wait for the thread. */
size_t stdio_get_queued_size(int fd);
/* Returns true if a write to `fd` has been blocked for STDIO_STALL_TIMEOUT. */
bool stdio_is_stalled(int fd);
/* Waits until each queue is empty or stalled. */
void stdio_flush(void);

enum stdio_kind stdout_get_kind(void);
struct stdout_status stdout_get_status(void);
/* Clears the write error. No caller may still be waiting for an offset. */
void stdout_clear_error(void);
/* Returns the reason why stdout, a file or a terminal, accepts no output now, or null. It explains
 * the failure of a child that inherited stdout. */
const char *stdout_find_fault(void);
