/* A connector's settings as plain C, with the rules that descriptors cannot state. */
#pragma once

#include "connection_config.h"
#include "execution_config.h"

enum queue_type { QUEUE_UNKNOWN, QUEUE_CLASSIC, QUEUE_QUORUM, QUEUE_STREAM };
enum on_failure { FAILURE_PARK, FAILURE_KEEP, FAILURE_REJECT };

struct exchange_config {
    const char *name; /* "" for the default exchange */
    const char *type; /* null if it must exist, and may have any type */
    bool durable, auto_delete;
    warren_fields arguments;
};

struct queue_config {
    const char *name;     /* "" for the broker to choose; null if there is no queue */
    enum queue_type type; /* QUEUE_UNKNOWN for the broker's default */
    bool durable, auto_delete, temporary;
    bool is_publish_only;                /* it may be the exclusive queue of another connection */
    bool needs_exact_type;               /* declare once more, to rule out a quorum queue */
    uint32_t dead_letter_argument_count; /* the last `arguments`; left out without permission */
    warren_fields arguments;
    /* Identifies the user's values. Null for warren's own queues, which never conflict. */
    const struct settings *settings;
};

struct config {
    struct settings settings;
    warren_host host;
    warren_host_http http; /* zeroed without management-url, or if the host lacks it */
    uint32_t role;
    uint64_t flags, limit; /* as in warren_config */
    const char *name;      /* of the flow, or "" */

    struct connection_config broker;
    struct exchange_config exchange;
    struct queue_config queue;
    const char **binding_keys; /* ends with null */
    warren_fields binding_arguments;
    bool has_catch_all_binding; /* the settings name no key, so the only binding key is "#" */
    bool create_missing;

    /* Outputs only. */
    usec reply_timeout; /* 0 unless its messages are requests */
    uint64_t correlation_nonce;

    /* Inputs only. */
    struct execution_config execution;
    enum on_failure on_failure;
    bool ack, exclusive;
    bool has_consumer_priority;
    int32_t consumer_priority;
    uint16_t prefetch;         /* 0 for auto */
    const char *reader;        /* the queue's name, and for a stream its reader's too */
    const char *parking_queue; /* null for a temporary queue */
    const char *restore_queue; /* where restored messages go */
};

/* Validates the settings against the descriptors, and reads those of the connection; each role
 * reads the rest. Logs and returns false if they cannot be read at all. Call config_release even
 * then, and do not move `config`. With `queue_optional`, settings that name no queue are valid,
 * and `queue.name` is null. */
bool config_begin(struct config *config, const warren_config *host_config, const warren_host *host,
                  bool queue_optional);
/* The WARREN_ status once everything is read. */
uint32_t config_get_status(const struct config *config);
void config_release(struct config *config);

/* An output's routing-key setting, or null if it is absent or has variables. */
const char *config_get_fixed_key(const struct config *config);

static inline bool queue_type_is_replicated(enum queue_type type)
{
    return type == QUEUE_QUORUM || type == QUEUE_STREAM;
}

const char *queue_type_to_string(enum queue_type type);
enum queue_type queue_type_from_name(warren_bytes name);
