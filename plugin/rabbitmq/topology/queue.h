/* Finds or creates a queue, and discovers its arguments. An existing queue is never changed. */
#pragma once

#include "broker_error.h"
#include "config.h"
#include "connection.h"

constexpr int64_t DEFAULT_DELIVERY_LIMIT = 20; /* of quorum queues, since RabbitMQ 4.0 */
constexpr int64_t NO_DELIVERY_LIMIT = INT64_MAX;

struct queue_info {
    char name[SHORT_STRING_MAX + 1];
    bool existed, created;
    bool is_hidden; /* the broker refuses a passive declare, so `existed` is only an assumption */
    uint32_t messages, consumers;

    /* Unless `verified`, the members below come only from the settings and the broker's errors. */
    bool verified;
    enum queue_type type;
    bool durable, auto_delete, single_active, dead_letters;
    bool rejects_overflow;              /* x-overflow makes it refuse publishes when it is full */
    int64_t delivery_limit, max_length; /* each -1 if no argument sets it */
    uint32_t argument_count;            /* besides x-queue-type */
};

/* Without `create`, a missing queue is not an error: `existed` and `created` are both false. */
bool queue_find(struct connection *connection, const struct queue_config *config, bool create,
                usec deadline, struct queue_info *info, struct error *error);
/* Checks that queue_find could create the queue, without creating it. The broker validates the
 * arguments of a classic queue only when it creates one; `is_verified` is false if that matters. */
bool queue_check_creation(struct connection *connection, const struct queue_config *config,
                          usec deadline, bool *is_verified, struct error *error);
/* Waits until the broker has persisted the replicated queues that `connection` created. It
 * confirms messages for such a queue earlier; a crash in between loses them, and leaves the queue
 * permanently without a leader. */
bool queue_wait_until_recorded(struct connection *connection, struct error *error);
/* Updates `messages` and `consumers`. Unlike in queue_find, two zeros never mean a timeout. */
bool queue_update_counts(struct connection *connection, usec deadline, struct queue_info *info,
                         struct error *error);

/* Fails if existence cannot be determined, as for a user without any permission on the queue. */
bool queue_exists(struct connection *connection, const char *name, usec deadline, bool *exists,
                  struct error *error);
/* Also succeeds if the queue does not exist. Only a classic queue supports `if_empty`. */
bool queue_delete(struct connection *connection, const char *name, bool if_empty, usec deadline,
                  struct error *error);

/* Converts the value of a delivery limit, as an argument or a policy gives it. A negative one is
 * unlimited since RabbitMQ 4, and acts as zero before. */
static inline int64_t normalize_delivery_limit(const struct connection *connection, int64_t limit)
{
    return limit >= 0 ? limit : connection->server_major >= 4 ? NO_DELIVERY_LIMIT : 0;
}

/* Returns the delivery count at which a message must be moved, before the broker deletes it. This
 * assumes that no policy sets a lower limit than the queue's arguments or the broker's default. */
uint32_t queue_get_parking_threshold(const struct queue_info *info);

/* AMQP cannot see a policy's delivery limit, so it is assumed to be this low. A message is
 * therefore requeued on purpose only after its first delivery; after that it is republished. */
enum { ASSUMED_DELIVERY_LIMIT = 2 };

/* Returns the number of requeues after which a reader republishes a message instead. If
 * `is_ordered`, republishing would break the order, so only the known delivery limit applies. */
uint32_t queue_get_max_requeues(const struct queue_info *info, bool is_ordered);

static inline bool queue_may_be_quorum(const struct queue_info *info)
{
    return info->type == QUEUE_QUORUM || info->type == QUEUE_UNKNOWN;
}

/* Returns true if the queue may have a delivery limit that a message can reach. */
static inline bool queue_may_delete(const struct queue_info *info)
{
    return queue_get_parking_threshold(info) < INT32_MAX / 2;
}
