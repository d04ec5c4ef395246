/* The settings of the Execution dialog that mean the same for any input. */
#pragma once

#include "scheduler.h"
#include "settings.h"
#include "task.h"

enum order { ORDER_NONE, ORDER_QUEUE, ORDER_VARIABLE };

enum reply_mode { REPLY_AUTO, REPLY_ALWAYS, REPLY_NEVER };

struct execution_config {
    struct scheduler_config scheduler;
    bool synchronous;
    uint32_t backlog; /* maximum number of stored messages that wait or run */
    enum reply_mode reply;
    enum order order;
    const char *order_by;       /* the variable for ORDER_VARIABLE */
    const char *deduplicate_by; /* a variable; null for none */
    usec deduplicate_window;
};

void execution_config_read(struct execution_config *execution, struct settings *settings,
                           uint64_t limit);
/* Sets `job.key`, which messages without the value share, and `deduplication_key`. If the body
 * cannot be read, sets `decode_error`. */
void execution_config_set_keys(const struct execution_config *execution, struct task *task);
