/* The scheduling state of one message. */
#pragma once

#include "clock.h"
#include "list.h"

enum job_state {
    JOB_DETACHED, /* in no list of the scheduler: not admitted yet, or about to be reinserted */
    JOB_WAITING,
    JOB_BLOCKED, /* by an earlier job with the same key */
    JOB_RUNNING,
    JOB_HANDED_ON, /* its run awaits I/O, and no longer counts towards `concurrency` */
    JOB_DELAYED,
    JOB_SETTLED,
};

enum disposition {
    DISPOSITION_COMPLETED,
    DISPOSITION_RETRIES_EXHAUSTED,
    DISPOSITION_REQUEUED,        /* it is not running, and must be requeued on the server */
    DISPOSITION_CONNECTION_LOST, /* the server has requeued it, since its connection is closed */
    DISPOSITION_PERSISTED,       /* the host has stored it; never set by the scheduler */
};

struct job {
    struct list link;
    enum job_state state; /* change it with job_set_state() */
    enum disposition disposition;
    uint64_t sequence; /* in order of admission */
    usec arrival_time;
    usec state_time; /* when it began to wait or to run; in JOB_DELAYED, when the delay ends */
    uint32_t failure_count;
    uint32_t verdict;        /* the result code that scheduler_apply_results() reads */
    usec retry_after;        /* unless 0, the delay that its verdict asks for */
    uint64_t group;          /* unless 0, it shares a run only with jobs of the same group */
    uint64_t last_deferral;  /* sequence number of the last run that deferred it; 0 if none has */
    uint32_t deferral_count; /* times that it was deferred while other jobs were succeeding */

    uint64_t key;               /* unless 0, jobs with the same key run in order */
    struct list key_link;       /* circular list of those jobs; `next` is null if it is in none */
    struct job *next_in_bucket; /* the first job of another key; valid if `is_first` */
    bool is_first;              /* of its key */

    bool is_owned;         /* the server will not redeliver it, so it outlives its connection */
    bool requeue_disabled; /* scheduler_requeue_waiting() skips it */
    bool needs_refresh;    /* it was redelivered, so it is republished instead of requeued */
    bool is_stale;         /* it is still active, but its connection is closed */
    bool has_slot;         /* it represents its run in `running_count` */
    bool is_outage;        /* with a verdict of WARREN_LATER: this job is not the cause */
    bool is_duplicate;     /* with a verdict of WARREN_DONE: it did not run, and does not count */
    bool is_overdue;
    bool has_memo;        /* it has retry state, so no other job may join its run */
    bool is_exclusive;    /* it runs only while no other job is active */
    bool is_last_attempt; /* a failure exhausts its retries, regardless of `failure_count` */
};

static inline struct job *job_from_link(struct list *node)
{
    return CONTAINER_OF(node, struct job, link);
}

static inline bool job_is_active(const struct job *job)
{
    return job->state == JOB_RUNNING || job->state == JOB_HANDED_ON;
}

/* Returns true if the job belongs to the scheduler's caller, who may admit it. */
static inline bool job_is_unscheduled(const struct job *job)
{
    return job->state == JOB_DETACHED || job->state == JOB_SETTLED;
}

/* The state diagram of a job. */
static inline bool job_is_valid_transition(enum job_state from, enum job_state to)
{
    switch (from) {
    case JOB_DETACHED:
        return to == JOB_WAITING || to == JOB_BLOCKED || to == JOB_SETTLED;
    case JOB_WAITING:
        return to == JOB_RUNNING || to == JOB_SETTLED;
    case JOB_BLOCKED: /* it can start in one batch with the jobs that block it */
        return to == JOB_WAITING || to == JOB_RUNNING || to == JOB_SETTLED;
    case JOB_RUNNING:
    case JOB_HANDED_ON: /* it is handed on a second time for its reply */
        return to == JOB_HANDED_ON || to == JOB_DETACHED || to == JOB_DELAYED || to == JOB_SETTLED;
    case JOB_DELAYED:
        return to == JOB_WAITING || to == JOB_BLOCKED || to == JOB_SETTLED;
    case JOB_SETTLED: /* the caller admits it again, or retries it */
        return to == JOB_DETACHED || to == JOB_WAITING || to == JOB_BLOCKED || to == JOB_DELAYED;
    }
    return false;
}

static inline void job_set_state(struct job *job, enum job_state state)
{
    ASSERT(job_is_valid_transition(job->state, state));
    job->state = state;
}
