/* Splits a file into the records that `warren send` publishes, incrementally as it is read. */
#pragma once

#include "buffer.h"
#include "host_error.h"
#include "value_json.h"

enum record_kind {
    RECORD_WHOLE, /* the file, byte for byte */
    RECORD_LINE,  /* a line without its LF or CRLF, and without the file's byte-order mark */
    /* A non-blank line, a multi-line object whose first line is "{", or, if the file is one array,
     * an element. Elements are numbered as if each were a line. */
    RECORD_JSON,
};

struct record_reader {
    enum record_kind kind;
    int fd;
    struct buffer bytes;
    size_t complete_size;   /* of the prefix of `bytes` that ends with its last LF */
    size_t search_offset;   /* `bytes` has no LF followed by "}" before this offset */
    size_t next_parse_size; /* an incomplete object is parsed again at this `complete_size` */
    uint64_t consumed_line_count;
    bool at_eof, finished;
    bool has_record; /* a record was found before */
    bool is_array;   /* the file starts with "[" */
    json_t *array;   /* its value, once the whole file is read */

    /* The current record, as record_reader_peek() returned it. */
    size_t record_size;      /* including its line terminator; 0 if there is none yet */
    uint64_t line;           /* number of its first line; 0 for RECORD_WHOLE */
    json_t *json;            /* for RECORD_JSON, its value; null if it is not valid JSON */
    json_error_t json_error; /* the cause if `json` is null */
};

void record_reader_init(struct record_reader *reader, enum record_kind kind, int fd);
void record_reader_release(struct record_reader *reader);

/* Calls read() once. Call it when `fd` is readable and record_reader_peek() has returned false. */
bool record_reader_read(struct record_reader *reader, GError **error);
/* Sets `*record` to the current record, which stays the same until record_reader_advance().
 * Returns false if no complete record is buffered. */
bool record_reader_peek(struct record_reader *reader, warren_bytes *record);
void record_reader_advance(struct record_reader *reader);
