/* The queue between an input's I/O thread and the host thread: a scheduler behind a lock.
 *
 * The I/O thread admits tasks, the host thread runs them, and the I/O thread collects them once
 * they are settled. In asynchronous mode a task is admitted twice. First it is stored and
 * collected, so that it can be acknowledged. Then it runs, and is not collected again.
 *
 * Each function takes the lock itself. The lock is never held during a call to the host.
 */
#pragma once

#include "event_queue.h"
#include "execution_config.h"
#include "prefetch_estimator.h"
#include "running_keys.h"
#include "work_queue_snapshot.h"

enum { POSITION_SIZE = 160 };

struct work_queue {
    struct event_queue *event_queue;
    struct notifier *io_notifier; /* wakes the I/O thread */
    const struct execution_config *execution;
    warren_host_replies replies_extension;             /* zeroed if the host lacks it */
    warren_host_deduplication deduplication_extension; /* likewise */
    struct job *
        *starting_jobs; /* as `run_jobs`, for the host thread while it has dropped the lock */

    _Atomic pthread_t lock_owner; /* maintained only if assertions are enabled */
    pthread_mutex_t lock;         /* protects all members below */
    struct scheduler scheduler;
    struct prefetch_estimator estimator;
    struct job **run_jobs;    /* scratch array with capacity for one batch */
    struct list replies;      /* tasks whose reply the I/O thread has yet to take */
    struct task *in_callback; /* leads the run being started; cleared by its final result */
    uint64_t held_bytes;      /* of the tasks that are admitted and will be collected */
    uint32_t ack_batch_size;  /* the number of settled tasks that wakes the I/O thread */
    usec host_deadline;       /* the host's timer makes it dispatch by this time */

    struct list unstored;  /* tasks that the host has yet to persist */
    struct list to_report; /* stored tasks whose final result the host has yet to receive */
    uint32_t unstored_count;
    uint32_t backlog_count; /* stored tasks that are not finished */
    uint64_t backlog_bytes;
    uint64_t disconnect_count; /* detects a disconnect during the host's persist() */
    bool is_storing;
    uint32_t store_failure_count; /* consecutive failures of persist() */
    usec next_store_time;

    struct running_keys running_keys;
    struct list to_record; /* tasks that are done but for their key, by `record_link` */

    bool is_stopping, auto_ack;
    usec stop_deadline;
    char pause_reason[ERROR_TEXT_SIZE]; /* while it is not paused, the last failure */
    char position[POSITION_SIZE];       /* empty once the host has received it */
    warren_health counts;
};

struct work_queue_counts {
    uint32_t received, parked, rejected;
};

/* With `auto_ack`, the server never redelivers, so a stop runs every waiting task. Call
 * work_queue_release() even if this fails. */
bool work_queue_init(struct work_queue *work_queue, const struct execution_config *execution,
                     bool auto_ack, struct event_queue *event_queue, struct notifier *io_notifier);
/* Call it on the host thread, after the I/O thread has exited. */
void work_queue_release(struct work_queue *work_queue);

/* ---- I/O thread ---- */

/* Takes ownership of every task in `tasks`. */
void work_queue_admit(struct work_queue *work_queue, struct list *tasks, usec now);
/* A task whose retries are exhausted blocks its key until one of these two is called. The first
 * runs it again after `max_delay`; the second lets the next task with its key run. */
void work_queue_retry_later(struct work_queue *work_queue, struct task *task, usec now);
void work_queue_release_key(struct work_queue *work_queue, struct task *task, usec now);
/* Moves to `tasks`, by `reply_link`, the tasks whose reply must be sent. Each stays valid until
 * work_queue_complete_reply(). */
void work_queue_take_replies(struct work_queue *work_queue, struct list *tasks);
void work_queue_complete_reply(struct work_queue *work_queue, struct task *task, uint32_t verdict,
                               const char *reason);
/* Replaces work_queue_complete_reply() for a reply without a recipient: the host receives the
 * reply, and gives the final result. Returns false if the host does not support that. */
bool work_queue_return_reply(struct work_queue *work_queue, struct task *task);
/* No run starts while `is_held` is true. */
void work_queue_set_held(struct work_queue *work_queue, bool is_held);
/* Moves the settled tasks to `tasks`, and returns their size in bytes. If there were any, the I/O
 * thread is next woken when `ack_batch_size` more are settled, so it must also set a timer. */
uint64_t work_queue_collect(struct work_queue *work_queue, struct list *tasks,
                            uint32_t ack_batch_size);
void work_queue_get_snapshot(struct work_queue *work_queue, struct work_queue_snapshot *snapshot);
/* Settles the tasks that have not started as DISPOSITION_REQUEUED. */
void work_queue_requeue_waiting(struct work_queue *work_queue, usec now);
/* For a drained queue: settles the tasks with `needs_refresh` as DISPOSITION_REQUEUED. It does not
 * wake the I/O thread. */
void work_queue_requeue_marked(struct work_queue *work_queue, usec now);
/* Restarts the prefetch estimate from the wait time of the first waiting message, and returns the
 * new window. */
uint32_t work_queue_restart_estimator(struct work_queue *work_queue, usec now);
/* Calls `visit`, with the lock held, for each unacknowledged task that is running. A run
 * `is_long` if it is not a probe, and has lasted for at least half as long as the oldest message
 * has been held. Only such a run can have caused the server to time that message out. */
void work_queue_visit_runs(struct work_queue *work_queue, usec now,
                           void (*visit)(void *context, struct task *task, bool is_long),
                           void *context);
void work_queue_disconnect(struct work_queue *work_queue, usec now);
/* Counts messages that the I/O thread has handled itself. */
void work_queue_add_counts(struct work_queue *work_queue, struct work_queue_counts increment);
/* Passes `position` to the host's save_position() in the next dispatch. */
void work_queue_post_position(struct work_queue *work_queue, const char *position);

/* ---- Host thread. These implement the ABI functions with the same names. ---- */

uint32_t work_queue_dispatch(struct work_queue *work_queue);
void work_queue_finish(struct work_queue *work_queue, warren_run *run, const warren_result *result);
uint32_t work_queue_resume(struct work_queue *work_queue, const warren_message *message,
                           uint64_t id);
void work_queue_stop(struct work_queue *work_queue, usec deadline);
void work_queue_get_health(struct work_queue *work_queue, warren_health *health);
