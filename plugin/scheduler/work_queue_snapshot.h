/* A copy of a work queue's state, from which the I/O thread decides without holding the lock. */
#pragma once

#include "clock.h"
#include "error.h"

struct work_queue_snapshot {
    uint32_t waiting_count; /* unacknowledged messages that wait to run or to be stored */
    usec waiting_since;     /* when the first of them began to wait; NEVER if there is none */
    uint32_t blocked_count, delayed_count, active_count, settled_count; /* see enum job_state */
    /* While no job is active or waiting: the messages that wait for a retry, and those that wait
     * behind them. Otherwise 0. */
    uint32_t idle_delayed_count, idle_blocked_count;
    uint64_t held_bytes;       /* of the messages that are admitted and not yet collected */
    uint64_t retry_hold_count; /* see struct scheduler */
    uint64_t progress;         /* counts messages that are done, parked or rejected */
    uint32_t window;           /* the prefetch that the estimator recommends */

    bool has_replies;
    bool is_paused;
    bool is_store_failing; /* the cause of `is_paused` */
    bool is_throttled;     /* it is paused, and further messages could only wait */
    bool needs_new_probe;  /* see scheduler_needs_new_probe() */
    bool is_stopping;
    bool is_drained; /* it is stopping, and has no work left to wait for */
    usec stop_deadline;
    char pause_reason[ERROR_TEXT_SIZE]; /* valid if `is_paused` or `idle_delayed_count` */
};
