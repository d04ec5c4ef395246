/* A reader's position in a stream. The broker stores none, so the host saves it, as the text
 * "offset NUMBER SETTING" or "time SECONDS SETTING". SETTING is the `offset` setting that the
 * reader started with: if the user changes it, the saved position is ignored. */
#pragma once

#include "ack_window.h"
#include "codec.h"
#include "config.h"
#include "work_queue.h"

enum offset_type { AT_FIRST, AT_LAST, AT_NEXT, AT_OFFSET, AT_TIME };

struct stream_start {
    enum offset_type offset_type;
    int64_t number; /* an offset, or seconds since 1970 */
};

bool stream_start_parse(const char *text, struct stream_start *start, struct error *error);

struct stream {
    struct stream_start next; /* what the broker should send next */
    char setting[80];
    struct stream_start posted;
    usec next_post;
    /* While `next` is AT_LAST or AT_NEXT: the offset that stands for it after the first consumer.
     */
    int64_t resolved;
    bool has_subscribed;
    bool is_position_reached; /* `next` was read up to, and is not just the offset setting */
    bool has_read;            /* on this connection */
};

/* Call it on the host thread. Returns false if the saved position cannot be parsed. */
bool stream_init(struct stream *stream, const struct config *config, struct error *error);
/* The x-stream-offset for a new consumer. */
amqp_table_entry_t stream_get_consumer_argument(struct stream *stream);
/* The stream is new, so a position in an earlier one means nothing. */
void stream_reset_position(struct stream *stream, struct event_queue *event_queue);
/* False for an offset that has been delivered before. */
bool stream_advance(struct stream *stream, int64_t offset, struct event_queue *event_queue);
/* Call it when the connection is lost, so that the `unfinished` messages are delivered again. */
void stream_rewind(struct stream *stream, const struct ack_window *unfinished);
/* Gives the host the position, if it has moved and `now` is late enough. Returns when to call
 * again. The position is never past an unfinished message. */
usec stream_post_position(struct stream *stream, const struct ack_window *unfinished,
                          struct work_queue *work_queue, usec now);
