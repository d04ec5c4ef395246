/* Claims a flow's unfinished and restored messages, and resumes them in its input. */
#pragma once

#include "connector_instance.h"
#include "store.h"

struct feeder {
    struct connector_instance *input;
    struct database *database;
    const struct process_lock *owner;
    int64_t flow; /* 0 while it is stopped */

    GArray *claimed; /* claimed ids; those from `next_claimed` on are not yet resumed */
    guint next_claimed;
    uint64_t resumed_count; /* messages that the input holds; only exact in synchronous mode */
    bool may_claim, may_feed;
    guint retry_timer;
};

void feeder_init(struct feeder *feeder, struct connector_instance *input, struct database *database,
                 const struct process_lock *owner);
void feeder_release(struct feeder *feeder);

/* Claims and resumes messages of `flow`. Call it again whenever there may be more. */
void feeder_start(struct feeder *feeder, int64_t flow);
/* Call it after each dispatch of the input. */
void feeder_resume_messages(struct feeder *feeder);
/* Call it when a stored message has its final result, so that the input can accept another. */
void feeder_record_result(struct feeder *feeder);
/* Returns true if every resumed message has its result. */
bool feeder_is_idle(const struct feeder *feeder);
void feeder_stop(struct feeder *feeder);
