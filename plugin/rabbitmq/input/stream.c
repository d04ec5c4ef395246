#include "stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "delivery.h"
#include "parse.h"

constexpr usec POST_INTERVAL = 100 * MILLISECOND;

static const char *const offset_type_names[] = {"first", "last", "next", "offset", "time"};

bool stream_start_parse(const char *text, struct stream_start *start, struct error *error)
{
    usec age;
    for (int offset_type = AT_FIRST; offset_type <= AT_NEXT; offset_type++)
        if (strcasecmp(text, offset_type_names[offset_type]) == 0) {
            *start = (struct stream_start){(enum offset_type)offset_type, 0};
            return true;
        }
    start->offset_type = AT_OFFSET;
    if (parse_integer(text, &start->number) && start->number >= 0)
        return true;
    start->offset_type = AT_TIME;
    if (parse_time(text, &start->number))
        return true;
    if (!parse_duration(text, 0, &age))
        return error_set(error, ERROR_PERMANENT, "offset",
                         "\"%s\" is not first, last, next, a number, a time with its zone such as "
                         "2030-01-31T12:00:00Z, or an age such as 2h",
                         text);
    start->number = MAX(time(nullptr) - age / SECOND, 0);
    return true;
}

/* Parses `saved` into `start`. Returns the `offset` setting that was saved with it, or null. */
static const char *read_position(const char *saved, struct stream_start *start)
{
    for (int offset_type = AT_OFFSET; offset_type <= AT_TIME; offset_type++) {
        size_t length = strlen(offset_type_names[offset_type]);
        if (strncmp(saved, offset_type_names[offset_type], length) != 0 || saved[length] != ' ')
            continue;
        char *end;
        *start =
            (struct stream_start){(enum offset_type)offset_type, strtoll(saved + length, &end, 10)};
        return *end == ' ' && start->number >= 0 ? end + 1 : nullptr;
    }
    return nullptr;
}

bool stream_init(struct stream *stream, const struct config *config, struct error *error)
{
    const warren_host *host = &config->host;
    const char *offset = settings_get_text(&config->settings, "offset");
    *stream = (struct stream){};
    snprintf(stream->setting, sizeof stream->setting, "%s", offset);
    if (!stream_start_parse(offset, &stream->next, error))
        return false;

    const char *saved = host->load_position ? host->load_position(host->context) : nullptr;
    bool is_given = settings_is_given(&config->settings, "offset");
    if (!saved || (is_given && config->flags & WARREN_REWIND))
        return true;
    struct stream_start position;
    const char *setting = read_position(saved, &position);
    if (!setting)
        return error_set(error, ERROR_PERMANENT, "offset",
                         "the saved position \"%.80s\" cannot be read", saved);
    if (!is_given || strcasecmp(setting, offset) == 0) {
        struct stream_start first;
        stream->is_position_reached = !stream_start_parse(setting, &first, error) ||
                                      first.offset_type != AT_OFFSET ||
                                      position.number > first.number;
        stream->next = stream->posted = position;
        snprintf(stream->setting, sizeof stream->setting, "%s", setting);
    }
    return true;
}

static struct stream_start get_next_start(const struct stream *stream)
{
    bool is_relative = stream->next.offset_type == AT_LAST || stream->next.offset_type == AT_NEXT;
    return is_relative && stream->has_subscribed
               ? (struct stream_start){AT_OFFSET, stream->resolved}
               : stream->next;
}

amqp_table_entry_t stream_get_consumer_argument(struct stream *stream)
{
    struct stream_start *next = &stream->next;
    *next = get_next_start(stream);
    stream->has_subscribed = true;
    amqp_field_value_t value = {next->offset_type == AT_TIME ? AMQP_FIELD_KIND_TIMESTAMP
                                                             : AMQP_FIELD_KIND_I64,
                                .value.i64 = next->number};
    if (next->offset_type <= AT_NEXT)
        value = (amqp_field_value_t){AMQP_FIELD_KIND_UTF8,
                                     .value.bytes =
                                         amqp_cstring_bytes(offset_type_names[next->offset_type])};
    return (amqp_table_entry_t){amqp_cstring_bytes("x-stream-offset"), value};
}

void stream_reset_position(struct stream *stream, struct event_queue *event_queue)
{
    if (stream->next.offset_type != AT_OFFSET || stream->next.number == 0)
        return;
    event_queue_log(event_queue, WARREN_LOG_WARNING,
                    "the stream is new, so reading starts at its beginning and not at %" PRId64,
                    stream->next.number);
    stream->next.number = 0;
}

bool stream_advance(struct stream *stream, int64_t offset, struct event_queue *event_queue)
{
    bool is_numeric = stream->next.offset_type == AT_OFFSET;
    if (is_numeric && offset < stream->next.number)
        return false;
    /* Later gaps can be the broker's own records, which take offsets too. */
    if (is_numeric && offset > stream->next.number && !stream->has_read)
        event_queue_log(event_queue, WARREN_LOG_WARNING,
                        "the stream continues at %" PRId64 ", not at %" PRId64
                        ": its retention may have removed unread messages",
                        offset, stream->next.number);
    stream->has_read = stream->is_position_reached = true;
    stream->next = (struct stream_start){AT_OFFSET, offset + 1};
    return true;
}

static struct stream_start get_position(const struct stream *stream,
                                        const struct ack_window *unfinished)
{
    list_for_each (node, &unfinished->outstanding) {
        int64_t offset = CONTAINER_OF(node, struct delivery, slot.outstanding)->offset;
        if (offset >= 0)
            return (struct stream_start){AT_OFFSET, offset};
    }
    return get_next_start(stream);
}

void stream_rewind(struct stream *stream, const struct ack_window *unfinished)
{
    stream->next = get_position(stream, unfinished);
    stream->has_read = false;
}

usec stream_post_position(struct stream *stream, const struct ack_window *unfinished,
                          struct work_queue *work_queue, usec now)
{
    struct stream_start position = get_position(stream, unfinished);
    if (position.offset_type < AT_OFFSET || (position.offset_type == stream->posted.offset_type &&
                                             position.number == stream->posted.number))
        return NEVER;
    if (now < stream->next_post)
        return stream->next_post;

    char text[POSITION_SIZE];
    snprintf(text, sizeof text, "%s %" PRId64 " %s", offset_type_names[position.offset_type],
             position.number, stream->setting);
    work_queue_post_position(work_queue, text);
    stream->posted = position;
    stream->next_post = MIN(now, NEVER - POST_INTERVAL) + POST_INTERVAL;
    return NEVER;
}
