/* An input's AMQP consumer. It sends the basic.qos, basic.consume and basic.cancel methods that its
 * prefetch controller decides on. Only the input's I/O thread uses it. */
#pragma once

#include "prefetch_controller.h"
#include "queue.h"
#include "stream.h"

struct consumer {
    const struct config *config;
    struct connection *connection;
    struct work_queue *work_queue;
    struct stream *stream; /* null unless the queue is a stream */
    bool reads_restored;   /* it also consumes the `restore_queue` of a stream's reader */
    struct queue_info queue;
    struct prefetch_controller controller;

    uint32_t generation;           /* counts the consumers of this connection */
    uint32_t requeued_generation;  /* deliveries up to this generation are requeued on arrival */
    uint32_t pending_cancel_count; /* basic.cancel methods that the broker has not answered */
    bool is_cancelled;             /* by the broker */
    bool is_restart_pending;       /* the next generation starts after the last basic.cancel-ok */
};

/* What is known of the `restore_queue` of a stream's reader. */
extern const struct queue_info consumer_restored_queue;

bool consumer_start(struct consumer *consumer, usec deadline, struct error *error);
bool consumer_handle_method(struct consumer *consumer, const amqp_method_t *method,
                            struct error *error);
/* Returns true if `error`, which ended the consumer, is the broker's consumer timeout. It may call
 * the broker, and reword `error`. */
bool consumer_has_timed_out(struct consumer *consumer, struct error *error);

/* Each of these two asks the prefetch controller, executes its decision, and returns it. */
struct prefetch_decision consumer_update_prefetch(struct consumer *consumer,
                                                  const struct work_queue_snapshot *snapshot,
                                                  struct held_counts held, usec now);
struct prefetch_decision consumer_fetch_redelivered(struct consumer *consumer,
                                                    uint32_t buffered_count, usec now);

/* `change` is 1 when `delivery` arrives, and -1 when it is acknowledged, requeued or rejected. */
void consumer_count_delivery(struct consumer *consumer, const struct delivery *delivery,
                             int change);
/* Returns true if `delivery` belongs to a generation whose waiting messages were requeued. */
bool consumer_should_requeue(const struct consumer *consumer, const struct delivery *delivery);
/* Returns true if `delivery` came from the `restore_queue` of a stream's reader. */
bool consumer_is_restored_queue(const struct delivery *delivery);
/* Returns true if no message can arrive until one is settled. */
bool consumer_is_saturated(const struct consumer *consumer);
/* Returns true if closing the channel cannot lose a message that is in transit. */
bool consumer_may_close(const struct consumer *consumer);
