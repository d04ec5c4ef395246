/* A message from the broker, assembled from its frames into one allocation. */
#pragma once

#include "ack_window.h"
#include "error.h"
#include "frames.h"
#include "task.h"

/* The purpose of publishing a copy of a delivery. */
enum copy_purpose {
    COPY_NONE,
    COPY_TO_PARK,    /* for the first time */
    COPY_TO_REPARK,  /* it was parked before */
    COPY_TO_REFRESH, /* to its own queue, where the broker's delivery count starts again */
    COPY_TO_RESTORE,
};

struct delivery {
    struct task task; /* first, so task_free frees the whole */
    struct ack_slot slot;
    uint16_t channel;
    uint32_t consumer; /* the number in its consumer tag, which warren chooses */
    bool redelivered;
    bool has_acquired_count; /* see struct assembler */
    warren_bytes exchange, routing_key;
    warren_bytes encoded; /* the properties, as received */

    /* From the broker's own headers, by delivery_decode. */
    uint32_t earlier_deliveries;
    int64_t offset; /* in a stream; else -1 */

    /* Deliveries of its earlier copies that ended with no recorded result, as in a crash. */
    uint32_t carried_deliveries;
    enum copy_purpose copy_purpose;
    bool is_timed_out;             /* its run was charged with a consumer timeout */
    bool holds_runs;               /* no run starts until its copy is confirmed */
    warren_bytes replacement_body; /* unless data is null, the body of a COPY_TO_RESTORE */
    struct failure_info *failure;  /* set if it is parked, or is being parked */
    warren_field properties[];
};

static inline struct delivery *delivery_from_link(struct list *node)
{
    return CONTAINER_OF(node, struct delivery, task.job.link);
}

/* Returns true if its channel has closed, so the broker has requeued the message. */
static inline bool delivery_is_lost(const struct delivery *delivery)
{
    return !delivery->task.job.is_owned && ack_slot_is_void(&delivery->slot);
}

static inline void delivery_free(struct delivery *delivery)
{
    task_free(delivery ? &delivery->task : nullptr);
}

/* Fills in task.message's properties and headers, or task.decode_error. The pool is scratch. */
void delivery_decode(struct delivery *delivery, amqp_pool_t *pool);
/* As delivery_decode, after `encoded` and the route were replaced. */
void delivery_decode_again(struct delivery *delivery, amqp_pool_t *pool);
/* Equal for all deliveries of one message, as it excludes the headers that the broker adds. */
uint64_t delivery_get_fingerprint(const struct delivery *delivery);

/* Zeroed, it expects a method. */
struct assembler {
    bool has_acquired_count; /* the broker sets x-acquired-count, as RabbitMQ does since 4.3 */
    bool awaits_header;
    struct delivery *partial;
    uint64_t filled_size;

    /* From the method frame, which is freed before the header frame arrives. */
    uint16_t channel;
    uint64_t tag;
    uint32_t consumer;
    bool redelivered;
    uint8_t exchange_size, key_size;
    char route[2 * SHORT_STRING_MAX];
};

/* For basic.deliver, basic.get-ok and basic.return. */
bool assembler_begin(struct assembler *assembler, uint16_t channel, const amqp_method_t *method,
                     struct error *error);
/* For header and body frames. Sets `completed` to the complete delivery, or to null. */
bool assembler_feed(struct assembler *assembler, const struct frame *frame,
                    struct delivery **completed, struct error *error);
void assembler_reset(struct assembler *assembler);
