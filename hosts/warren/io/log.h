/* The log on stderr, as text or as JSON Lines, and the escaping of text for a terminal. */
#pragma once

#include <glib.h>

#include <warren/plugin.h>

enum { EXIT_USAGE = 2 };

void log_set_json(bool enabled);
/* For a command with a main loop: from here on, what stderr cannot take at once is queued. Beyond
 * 16 MiB it is dropped, and the log reports how much. Call it before starting a thread that logs.
 */
void log_set_nonblocking(void);
/* Call it before exiting. Waits for queued output, unless the reader of stderr has stalled. */
void log_flush(void);

/* Receives a copy of one thread's log. `level` is the name that the JSON form uses, and `text` is
 * valid UTF-8. `subject` is the caller's own pointer, so its address identifies the sender. */
struct log_sink {
    void (*write_line)(struct log_sink *sink, const char *level, const char *subject,
                       const char *text);
};

/* Sets the sink of the calling thread; null removes it. Returns the previous sink. */
struct log_sink *log_set_sink(struct log_sink *sink);

/* `subject` is a flow's name or a location in a file; null for the command itself. */
void log_message(uint32_t level, const char *subject, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* These log an error, and return EXIT_FAILURE and EXIT_USAGE respectively. */
int log_failure(const char *format, ...) G_GNUC_PRINTF(1, 2);
int log_usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Forwards `text`, which a workflow's command wrote to its stderr. */
void log_command_output(const char *subject, warren_bytes text);

/* Appends `text`, with control characters and invalid UTF-8 escaped as \n or \xNN. With
 * `keep_lines`, line feeds and tabs are not escaped. */
void append_escaped(GString *out, warren_bytes text, bool keep_lines);
char *escape_control_characters(const char *text);
/* Appends `text`, escaped, as a table cell of `width` characters and two spaces. With `clip`,
 * longer text is truncated to `width`. */
void append_cell(GString *out, warren_bytes text, int width, bool clip);

/* Writes all `size` bytes, and blocks if necessary. On failure returns false with `errno` set. */
bool write_all(int fd, const char *data, size_t size);
/* Flushes stdout. Returns `status`, or EXIT_FAILURE if a write to stdout has failed. */
int finish_output(int status);
