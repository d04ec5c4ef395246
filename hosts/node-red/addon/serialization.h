/* The binary format between the addon and JavaScript, where lib/serialization.js implements it.
 *
 * A Node-API call costs more than copying a small message, so one buffer holds many messages.
 * All numbers are little-endian.
 *
 *   number   32 bits
 *   bytes    number, and that many bytes
 *   value    its type as a number, and then: fields, bytes, or `scale` and the 64 bits of `as`
 *   fields   number, and that many of: bytes (the name), value
 *   message  bytes (the body), fields (properties), fields (headers)
 *
 * The `failed` flag of a buffer or a reader stays set, so one check at the end is enough.
 */
#pragma once

#include <warren/plugin.h>

#include "arena.h"
#include "buffer.h"

void write_number(struct buffer *buffer, uint32_t number);
void write_text(struct buffer *buffer, const char *text); /* null is written as empty */
void write_value(struct buffer *buffer, const warren_value *value);
void write_message(struct buffer *buffer, const warren_message *message);

/* Results point into the input and into `arena`, which is valid until reader_release(). */
struct reader {
    const char *cursor, *end;
    struct arena arena;
    bool failed;
};

uint32_t read_number(struct reader *reader);
warren_bytes read_bytes(struct reader *reader);
const char *read_text(struct reader *reader); /* bytes, of which the last is NUL */
warren_fields read_fields(struct reader *reader);
warren_message read_message(struct reader *reader);
void reader_release(struct reader *reader);
