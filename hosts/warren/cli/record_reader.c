#include "record_reader.h"

#include <errno.h>
#include <unistd.h>

enum { READ_SIZE = 256 << 10 };
/* An incomplete object above this size is parsed again only after it has doubled. */
enum { MAX_EAGER_PARSE_SIZE = 64 << 10 };

/* Escaping can expand a body sixfold in JSON, but realistic bodies stay well below twofold. */
constexpr size_t MAX_JSON_SIZE = 2 * (size_t)WARREN_MAX_BODY;

void record_reader_init(struct record_reader *reader, enum record_kind kind, int fd)
{
    *reader = (struct record_reader){.kind = kind, .fd = fd};
}

void record_reader_release(struct record_reader *reader)
{
    g_clear_pointer(&reader->json, json_decref);
    g_clear_pointer(&reader->array, json_decref);
    buffer_release(&reader->bytes);
}

static bool file_starts_with(const struct record_reader *reader, const char *prefix)
{
    return !reader->consumed_line_count && buffer_get_size(&reader->bytes) >= strlen(prefix) &&
           memcmp(buffer_get_data(&reader->bytes), prefix, strlen(prefix)) == 0;
}

static bool check_file_format(const struct record_reader *reader, GError **error)
{
    if (reader->kind != RECORD_WHOLE &&
        (file_starts_with(reader, "\xFF\xFE") || file_starts_with(reader, "\xFE\xFF")))
        return host_error_set(
            error, "the input is UTF-16: save it as UTF-8, or pipe it through iconv -f UTF-16");
    return true;
}

/* An array is parsed as a whole, so that none of its elements is sent if it is invalid. */
static bool read_array(struct record_reader *reader, GError **error)
{
    const char *data = buffer_get_data(&reader->bytes);
    size_t size = buffer_get_size(&reader->bytes);
    size_t start = file_starts_with(reader, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    while (start < size && g_ascii_isspace(data[start]))
        start++;
    reader->is_array |= !reader->has_record && start < size && data[start] == '[';
    if (!reader->is_array || !reader->at_eof)
        return true;
    json_error_t status;
    reader->array = json_loadb(data + start, size - start, JSON_READ_FLAGS, &status);
    buffer_release(&reader->bytes);
    reader->consumed_line_count = 0;
    if (!reader->array)
        return host_error_set(error, "the JSON array is invalid at line %d, column %d: %s",
                              status.line, status.column, status.text);
    return true;
}

bool record_reader_read(struct record_reader *reader, GError **error)
{
    struct buffer *bytes = &reader->bytes;
    if (buffer_get_size(bytes) > (reader->kind == RECORD_JSON ? MAX_JSON_SIZE : WARREN_MAX_BODY))
        return host_error_set(error, "a message is above the limit of %u MiB",
                              WARREN_MAX_BODY >> 20);
    char *destination = buffer_reserve(bytes, READ_SIZE);
    ssize_t count = destination ? read(reader->fd, destination, READ_SIZE) : -1;
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (count < 0)
        return host_error_set(error, "cannot read: %s", g_strerror(errno));
    bytes->end += (size_t)count;
    reader->at_eof = count == 0;
    const char *newline =
        reader->kind == RECORD_WHOLE ? nullptr : memrchr(destination, '\n', (size_t)count);
    if (newline)
        reader->complete_size = (size_t)(newline + 1 - buffer_get_data(bytes));
    return check_file_format(reader, error) &&
           (reader->kind != RECORD_JSON || read_array(reader, error));
}

/* ---- Lines ---- */

/* At the end of the file, the last line is complete even without an LF. */
static size_t get_complete_size(const struct record_reader *reader)
{
    return reader->at_eof ? buffer_get_size(&reader->bytes) : reader->complete_size;
}

/* Returns the offset after the complete line that contains `offset`. */
static size_t find_line_end(const struct record_reader *reader, size_t offset)
{
    const char *data = buffer_get_data(&reader->bytes);
    size_t size = get_complete_size(reader);
    const char *newline = memchr(data + offset, '\n', size - offset);
    return newline ? (size_t)(newline - data) + 1 : size;
}

/* Returns the bytes before the offset `end`, without byte-order mark and final line terminator. */
static warren_bytes get_text(const struct record_reader *reader, size_t end)
{
    size_t start = file_starts_with(reader, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    warren_bytes text = {.data = buffer_get_data(&reader->bytes) + start, .size = end - start};
    if (text.size && text.data[text.size - 1] == '\n') {
        text.size--;
        if (text.size && text.data[text.size - 1] == '\r')
            text.size--;
    }
    return text;
}

static warren_bytes strip_trailing_space(warren_bytes text)
{
    while (text.size && g_ascii_isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* ---- JSON ---- */

/* Returns the offset after the first complete line that starts with "}", or 0 if there is none.
 * At the end of the file, the last line substitutes for it. */
static size_t find_closing_line_end(struct record_reader *reader)
{
    const char *data = buffer_get_data(&reader->bytes);
    size_t size = get_complete_size(reader);
    const char *match =
        memmem(data + reader->search_offset, size - reader->search_offset, "\n}", 2);
    reader->search_offset = match ? (size_t)(match - data) : size - 1;
    if (match)
        return find_line_end(reader, reader->search_offset + 1);
    return reader->at_eof ? size : 0;
}

/* Lets Jansson find the end of the object at the start of the buffer. Returns the size of the
 * record, or 0 if more input is needed. Sets `json` only if the record is valid.
 *
 * Jansson cannot resume a parse, and restarting it after each read would take quadratic time. So
 * it runs only once a line starts with "}", as the last line of an indented object does. That
 * line also ends an invalid object, so that none of its inner lines is sent as a message. */
static size_t parse_multiline_object(struct record_reader *reader)
{
    size_t size = get_complete_size(reader);
    if (size < reader->next_parse_size && !reader->at_eof)
        return 0;
    size_t closing_line_end = find_closing_line_end(reader);
    if (!closing_line_end)
        return 0;

    const char *data = buffer_get_data(&reader->bytes), *start = get_text(reader, size).data;
    size_t start_offset = (size_t)(start - data);
    json_error_t status;
    json_auto_t *json =
        json_loadb(start, size - start_offset, JSON_READ_FLAGS | JSON_DISABLE_EOF_CHECK, &status);
    size_t value_end = start_offset + (size_t)status.position;
    if (!json && value_end == size && !reader->at_eof) {
        reader->next_parse_size = size > MAX_EAGER_PARSE_SIZE ? 2 * size : size + 1;
        return 0;
    }
    if (!json)
        return closing_line_end;

    size_t line_end = find_line_end(reader, value_end);
    warren_bytes trailer = {.data = data + value_end, .size = line_end - value_end};
    if (!strip_trailing_space(trailer).size)
        reader->json = g_steal_pointer(&json);
    return line_end;
}

/* ---- Records ---- */

/* Sets the members that describe the current record. Returns false if more input is needed. */
static bool find_record(struct record_reader *reader)
{
    while (get_complete_size(reader)) {
        reader->line = reader->consumed_line_count + 1;
        reader->record_size = find_line_end(reader, 0);
        if (reader->kind == RECORD_LINE)
            return true;
        warren_bytes first_line = strip_trailing_space(get_text(reader, reader->record_size));
        if (!first_line.size) {
            record_reader_advance(reader);
            continue;
        }
        if (bytes_equal_string(first_line, "{"))
            reader->record_size = parse_multiline_object(reader);
        if (reader->record_size && !reader->json) {
            warren_bytes text = get_text(reader, reader->record_size);
            reader->json = json_loadb(text.data, text.size, JSON_READ_FLAGS, &reader->json_error);
        }
        return reader->record_size > 0;
    }
    return false;
}

bool record_reader_peek(struct record_reader *reader, warren_bytes *record)
{
    if (reader->kind == RECORD_WHOLE) {
        *record = (warren_bytes){.data = buffer_get_data(&reader->bytes),
                                 .size = buffer_get_size(&reader->bytes)};
        return reader->at_eof && !reader->finished;
    }
    if (reader->is_array) {
        *record = (warren_bytes){};
        reader->line = reader->consumed_line_count + 1;
        if (!reader->json)
            reader->json = json_incref(json_array_get(reader->array, reader->consumed_line_count));
        reader->finished = reader->at_eof && !reader->json;
        return reader->json != nullptr;
    }
    if (!reader->record_size && !find_record(reader)) {
        reader->finished = reader->at_eof;
        return false;
    }
    reader->has_record = true;
    *record = get_text(reader, reader->record_size);
    return true;
}

void record_reader_advance(struct record_reader *reader)
{
    size_t size = reader->record_size;
    if (reader->kind == RECORD_LINE || reader->is_array)
        reader->consumed_line_count++;
    else
        for (size_t offset = 0; offset < size; offset = find_line_end(reader, offset))
            reader->consumed_line_count++;
    reader->finished = reader->kind == RECORD_WHOLE;
    buffer_consume(&reader->bytes, size);
    reader->complete_size -= MIN(size, reader->complete_size);
    reader->search_offset -= MIN(size, reader->search_offset);
    reader->record_size = reader->next_parse_size = 0;
    g_clear_pointer(&reader->json, json_decref);
}
