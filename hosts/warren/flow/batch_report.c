#include "batch_report.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "memory.h"

char *batch_report_create(void)
{
    /* In a container with a read-only root, only /dev/shm may be writable. */
    const char *const directories[] = {g_get_tmp_dir(), "/dev/shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
        g_autofree char *directory = g_canonicalize_filename(directories[i], nullptr);
        g_autofree char *path = g_build_filename(directory, "warren-failed-XXXXXX", nullptr);
        int fd = mkostemp(path, O_CLOEXEC);
        if (fd >= 0) {
            close(fd);
            return g_steal_pointer(&path);
        }
    }
    return nullptr;
}

void batch_report_remove(char *path)
{
    unlink(path);
    g_free(path);
}

/* Returns the file's content, or null with errno set. First appends an LF: if that fails, as on a
 * full disk, the command may also have failed to write its lines. */
static char *read_report(const char *path, struct arena *arena, size_t *size)
{
    int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return nullptr;
    off_t end = write(fd, "\n", 1) == 1 ? lseek(fd, 0, SEEK_END) : -1;
    char *text = end < 0 ? nullptr : arena_alloc(arena, (size_t)end + 1, 1);
    if (text && pread(fd, text, (size_t)end, 0) != end)
        text = nullptr;
    int error = errno;
    close(fd);
    errno = error;
    *size = (size_t)end;
    return text;
}

/* Parses `text` into `each`. A line has a message's 1-based line number and an optional reason; the
 * reasons in `each` point into `text`. */
static bool parse_report(char *text, warren_result *each, uint64_t message_count)
{
    for (uint64_t i = 0; i < message_count; i++)
        each[i] = (warren_result){.size = sizeof *each, .verdict = WARREN_DONE};
    for (char *line; (line = strsep(&text, "\n"));) {
        char *reason;
        uint64_t number = g_ascii_strtoull(g_strstrip(line), &reason, 10);
        if (!*line)
            continue;
        if (number < 1 || number > message_count || (*reason && !g_ascii_isspace(*reason)))
            return false;
        each[number - 1].verdict = WARREN_FAILED;
        each[number - 1].reason = *g_strchug(reason) ? reason : "the command named it as failed";
    }
    return true;
}

static warren_result make_failure(uint32_t verdict, const char *reason)
{
    return (warren_result){.size = sizeof(warren_result), .verdict = verdict, .reason = reason};
}

void batch_report_apply(const char *path, uint64_t message_count, struct arena *arena,
                        warren_result *result)
{
    size_t size;
    char *text = read_report(path, arena, &size);
    if (!text && errno == ENOENT) {
        *result = make_failure(WARREN_FAILED, "the command deleted the file $WARREN_FAILED");
        return;
    }
    if (!text) {
        *result = make_failure(WARREN_LATER, arena_format(arena, "cannot use WARREN_FAILED=%s: %s",
                                                          path, g_strerror(errno)));
        return;
    }
    if (size == 1)
        return;
    warren_result *each = arena_alloc(arena, message_count, sizeof *each);
    if (!each)
        *result = OUT_OF_MEMORY_RESULT;
    else if (strlen(text) == size && parse_report(text, each, message_count))
        result->each = each;
    else
        *result = make_failure(
            WARREN_FAILED, "each line of WARREN_FAILED must start with a message's line number");
}
