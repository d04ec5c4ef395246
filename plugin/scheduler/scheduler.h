/* Decides when each job runs, and its disposition. It does no I/O, takes no lock and reads no
 * clock: events and the time go in, and jobs come out.
 *
 * A job is in exactly one list until scheduler_take_settled() returns it, once. Its disposition is
 * DISPOSITION_COMPLETED only after WARREN_DONE, and never if it outlived the connection that
 * delivered it. A job starts only after, or in one run with, the earlier jobs of its key.
 *
 * A verdict (result code) of WARREN_LATER defers a job and pauses the scheduler. Probes then rotate
 * through the waiting jobs, and any other verdict ends the pause. A job that is deferred again
 * after that is itself the cause, so it is delayed alone and does not pause the others.
 */
#pragma once

#include <warren/plugin.h>

#include "key_queues.h"

struct scheduler_config {
    uint32_t concurrency, attempts;
    usec retry_delay, max_delay; /* both above zero */
    usec timeout;
    uint64_t limit; /* halt once this many are done; 0 for never */
    uint32_t batch_size;
    usec batch_wait;
};

/* Returns the number of messages that fills every concurrent run. */
static inline uint32_t scheduler_get_min_window(const struct scheduler_config *config)
{
    return MIN(config->concurrency * config->batch_size, UINT16_MAX);
}

/* Enough levels for the shortest delay to double up to the longest, and one for `retry_after`. */
enum { MAX_BACKOFF_LEVEL = 31, REQUESTED_DELAY_LEVEL, DELAY_LEVELS };

/* A held message is unacknowledged, and RabbitMQ's default consumer timeout is 30 minutes. */
constexpr usec MAX_RETRY_AFTER = 10 * MINUTE;

struct scheduler {
    struct scheduler_config config;
    struct list waiting, blocked;
    struct list active, overdue;       /* running or handed on, in the order they started */
    struct list delayed[DELAY_LEVELS]; /* each in the order in which its delays end */
    struct list settled;
    uint32_t waiting_count, blocked_count, active_count, delayed_count, settled_count, stale_count;
    uint32_t running_count; /* counts runs; the other counters count jobs */
    usec next_retry_time;
    uint64_t admitted_count, done_count, last_group;
    uint64_t retry_hold_count; /* times that a job has begun to be held for a retry, its own or
                                  another's */

    bool is_halted;    /* no run will start again */
    bool is_held;      /* no run starts; the caller sets and clears it */
    bool is_paused;    /* downstream is unavailable: start only probes */
    struct job *probe; /* a run beside which no other may start */
    uint32_t failed_probe_count;
    usec next_probe_time;

    struct key_queues key_queues;
};

/* How the jobs of a failed batch are retried. */
enum batch_retry_mode {
    BATCH_RETRY_PER_MESSAGE, /* each job's verdict is its own */
    BATCH_RETRY_BISECT,      /* some are at fault: split the batch, count no attempt */
    BATCH_RETRY_WHOLE_BATCH, /* they share one result: retry them as one */
};

void scheduler_init(struct scheduler *scheduler, const struct scheduler_config *config);

void scheduler_admit(struct scheduler *scheduler, struct job *job, usec now);
/* Writes the jobs of the next run (at most `batch_size`) to `run`, and returns their count. */
uint32_t scheduler_start(struct scheduler *scheduler, usec now, struct job **run);
/* Call it before the first job of a run that has just started gets a verdict without the others. */
void scheduler_replace_leader(struct scheduler *scheduler, struct job *leader,
                              struct job *new_leader);
/* Acts on the `verdict` of each of a run's jobs. */
void scheduler_apply_results(struct scheduler *scheduler, struct job **run, uint32_t count,
                             enum batch_retry_mode retry_mode, usec now);
/* Makes an active job start again, in a run of its own and without spending an attempt. */
void scheduler_repeat(struct scheduler *scheduler, struct job *job, usec now);
/* Returns a job that has just exceeded `timeout`, or null. It stays active until its verdict. */
struct job *scheduler_take_overdue(struct scheduler *scheduler, usec now);
/* When scheduler_start or scheduler_take_overdue may next have a job; at or before now if one has.
 */
usec scheduler_get_deadline(const struct scheduler *scheduler);

/* A job whose retries are exhausted blocks its key until one of these two is called. The first runs
 * it again after `max_delay`. */
void scheduler_retry_later(struct scheduler *scheduler, struct job *job, usec now);
void scheduler_release_key(struct scheduler *scheduler, struct job *job, usec now);

/* Settles as DISPOSITION_REQUEUED the waiting jobs without `requeue_disabled` or `is_owned`. */
void scheduler_requeue_waiting(struct scheduler *scheduler, usec now);
/* Settles the jobs with `needs_refresh` that are not running. */
void scheduler_requeue_marked(struct scheduler *scheduler, usec now);
/* The connection is lost. Nothing starts until its runs have ended, so that a redelivered copy
 * never runs beside the first. */
void scheduler_disconnect(struct scheduler *scheduler, usec now);
/* For shutdown: moves every job that is still in the scheduler to `jobs`, even if it is active. */
void scheduler_abandon(struct scheduler *scheduler, struct list *jobs);

/* Settles a `job` that is in no list of the scheduler. */
void scheduler_settle(struct scheduler *scheduler, struct job *job, enum disposition disposition);
void scheduler_take_settled(struct scheduler *scheduler, struct list *jobs);

/* Whether a pause has lasted past its first probe, and every waiting job has been deferred. Only
 * a new job could then show that the cause is in these jobs and not downstream. */
bool scheduler_needs_new_probe(const struct scheduler *scheduler);

/* Returns the earliest `arrival_time` of the unsettled jobs, or NEVER. It takes linear time. */
usec scheduler_get_oldest_time(const struct scheduler *scheduler);
