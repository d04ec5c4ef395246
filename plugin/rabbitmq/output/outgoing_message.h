/* A message to publish, encoded once into one allocation. */
#pragma once

#include "clock.h"
#include "error.h"
#include "frames.h"
#include "list.h"
#include "task.h"

struct outgoing_message {
    struct list link;
    uint64_t token;
    size_t size_bytes;
    usec deadline;
    uint64_t sequence;       /* on the current channel */
    uint32_t outcome;        /* 0 until it is known */
    char *reason;            /* may be null */
    struct task *reply;      /* the reply to a request, once it has arrived */
    bool written;            /* the broker may have it */
    bool was_written_before; /* `written`, before the latest write */
    bool is_nacked;          /* refused by a queue, and not for its content */
    bool is_invalid;         /* refused for the content of its body */
    bool is_suspect;         /* it was in flight when the broker closed the channel */

    warren_bytes method, header, body; /* the frames' payloads */
    warren_bytes exchange, key;        /* within `method` */
    char bytes[];
};

struct publish_params {
    warren_bytes exchange, key;
    bool mandatory;
    amqp_basic_properties_t properties;
    warren_bytes prefix, body; /* sent as one body */
    size_t frame_max;          /* that the header frame must fit */
};

struct outgoing_message *outgoing_message_new(const struct publish_params *params,
                                              struct buffer *scratch, struct error *error);
void outgoing_message_free(struct outgoing_message *message);
void outgoing_messages_free(struct list *messages);
void outgoing_message_write(const struct outgoing_message *message, struct buffer *out,
                            uint16_t channel, uint32_t frame_max);

void outgoing_message_set_outcome(struct outgoing_message *message, uint32_t outcome,
                                  const char *format, ...) PRINTF_LIKE(3, 4);

static inline const char *outgoing_message_get_reason(const struct outgoing_message *message)
{
    return message->reason ? message->reason : "";
}

static inline struct outgoing_message *outgoing_message_from_link(struct list *node)
{
    return CONTAINER_OF(node, struct outgoing_message, link);
}
