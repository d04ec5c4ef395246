#include "log.h"

#include <errno.h>
#include <jansson.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "stdio_writer.h"
#include "value.h"

enum { MAX_QUEUED_LOG_SIZE = 16 << 20 };

static bool uses_json, is_queued;
static atomic_size_t dropped_size;
static thread_local struct log_sink *current_sink;

void log_set_json(bool enabled)
{
    uses_json = enabled;
}

void log_set_nonblocking(void)
{
    is_queued = true;
}

struct log_sink *log_set_sink(struct log_sink *sink)
{
    struct log_sink *previous = current_sink;
    current_sink = sink;
    return previous;
}

static void write_to_sink(const char *level, const char *subject, warren_bytes text)
{
    if (!current_sink)
        return;
    g_autofree char *valid_text = g_utf8_make_valid(text.data, (gssize)text.size);
    current_sink->write_line(current_sink, level, subject, valid_text);
}

static bool is_printable(gunichar character)
{
    bool is_bidi_control = (character >= 0x202A && character <= 0x202E) ||
                           (character >= 0x2066 && character <= 0x2069);
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) && !is_bidi_control;
}

void append_escaped(GString *out, warren_bytes text, bool keep_lines)
{
    for (uint64_t offset = 0; offset < text.size;) {
        const char *start = text.data + offset;
        gunichar character = g_utf8_get_char_validated(start, (gssize)(text.size - offset));
        if (is_printable(character) || (keep_lines && (*start == '\n' || *start == '\t'))) {
            gssize length = g_utf8_next_char(start) - start;
            g_string_append_len(out, start, length);
            offset += (uint64_t)length;
            continue;
        }
        if (*start == '\n')
            g_string_append(out, "\\n");
        else
            g_string_append_printf(out, "\\x%02x", (unsigned char)*start);
        offset++;
    }
}

char *escape_control_characters(const char *text)
{
    GString *out = g_string_new(nullptr);
    append_escaped(out, bytes_from_string(text), false);
    return g_string_free(out, false);
}

void append_cell(GString *out, warren_bytes text, int width, bool clip)
{
    gsize start = out->len;
    if (clip) /* no character takes more than four bytes */
        text.size = MIN(text.size, 4 * (uint64_t)width + 4);
    append_escaped(out, text, false);
    glong length = g_utf8_strlen(out->str + start, -1);
    if (clip && length > width) {
        g_string_truncate(
            out, (gsize)(g_utf8_offset_to_pointer(out->str + start, width - 3) - out->str));
        g_string_append(out, "...");
    }
    g_string_append_printf(out, "%*s", (int)MAX(width - length, 0) + 2, "");
}

bool write_all(int fd, const char *data, size_t size)
{
    while (size) {
        ssize_t count = write(fd, data, size);
        if (count < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (count < 0 && errno != EINTR)
            return false;
        data += MAX(count, 0);
        size -= (size_t)MAX(count, 0);
    }
    return true;
}

static void append_json_record(GString *line, const char *level, const char *subject,
                               warren_bytes text)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format_iso8601(now);
    g_autofree char *message = g_utf8_make_valid(text.data, (gssize)text.size);
    g_autofree char *valid_subject = subject ? g_utf8_make_valid(subject, -1) : nullptr;
    json_auto_t *record = json_pack("{ss ss ss* ss}", "time", time, "level", level, "subject",
                                    valid_subject, "message", message);
    g_autofree char *encoded = json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII);
    g_string_append(line, encoded);
}

static void append_line(GString *line, const char *level, const char *subject, warren_bytes text)
{
    if (uses_json) {
        append_json_record(line, level, subject, text);
    } else {
        append_escaped(line, bytes_from_string(subject ? subject : "warren"), false);
        g_string_append(line, ": ");
        append_escaped(line, text, false);
    }
    g_string_append_c(line, '\n');
}

static void report_dropped_output(void)
{
    size_t size = atomic_exchange(&dropped_size, 0);
    if (!size)
        return;
    g_autofree char *text =
        g_strdup_printf("dropped %zu bytes of the log, as stderr was not being read", size);
    g_autoptr(GString) line = g_string_new(nullptr);
    append_line(line, "warning", nullptr, bytes_from_string(text));
    stdio_write(STDERR_FILENO, line);
}

static void write_log(GString *text)
{
    if (!is_queued) {
        write_all(STDERR_FILENO, text->str, text->len);
    } else if (stdio_get_queued_size(STDERR_FILENO) > MAX_QUEUED_LOG_SIZE) {
        dropped_size += text->len;
    } else {
        report_dropped_output();
        stdio_write(STDERR_FILENO, text);
    }
}

void log_flush(void)
{
    if (!is_queued)
        return;
    report_dropped_output();
    stdio_flush();
}

static void log_line(const char *level, const char *subject, warren_bytes text)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    append_line(line, level, subject, text);
    write_log(line);
}

static G_GNUC_PRINTF(3, 0) void log_formatted(uint32_t level, const char *subject,
                                              const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    const char *name = level == WARREN_LOG_INFO      ? "info"
                       : level == WARREN_LOG_WARNING ? "warning"
                                                     : "error";
    write_to_sink(name, subject, bytes_from_string(text));
    log_line(name, subject, bytes_from_string(text));
}

void log_message(uint32_t level, const char *subject, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_formatted(level, subject, format, arguments);
    va_end(arguments);
}

int log_failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_formatted(WARREN_LOG_ERROR, nullptr, format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

int log_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_formatted(WARREN_LOG_ERROR, nullptr, format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}

void log_command_output(const char *subject, warren_bytes text)
{
    write_to_sink("command", subject, text);
    if (uses_json) {
        text.size -= text.size && text.data[text.size - 1] == '\n';
        log_line("command", subject, text);
    } else {
        g_autoptr(GString) copy = g_string_new_len(text.data, (gssize)text.size);
        write_log(copy);
    }
}

int finish_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    return log_failure("cannot write the output: %s", g_strerror(errno));
}
