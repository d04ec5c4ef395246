/* Functions that the source files of the work queue share. Calls go one way:
 *
 *     work_queue_dispatch.c -> work_queue_deduplication.c -> work_queue_results.c -> work_queue.c
 */
#pragma once

#include <stdatomic.h>

#include "work_queue.h"

/* For assertions only. Returns true if the calling thread holds the lock. */
static inline bool work_queue_is_locked(const struct work_queue *work_queue)
{
    return pthread_equal(atomic_load_explicit(&work_queue->lock_owner, memory_order_relaxed),
                         pthread_self());
}

static inline void work_queue_lock(struct work_queue *work_queue)
{
    ASSERT(!work_queue_is_locked(work_queue));
    pthread_mutex_lock(&work_queue->lock);
#ifdef WARREN_ASSERTIONS
    atomic_store_explicit(&work_queue->lock_owner, pthread_self(), memory_order_relaxed);
#endif
}

static inline void work_queue_unlock(struct work_queue *work_queue)
{
    ASSERT(work_queue_is_locked(work_queue));
#ifdef WARREN_ASSERTIONS
    atomic_store_explicit(&work_queue->lock_owner, (pthread_t){}, memory_order_relaxed);
#endif
    pthread_mutex_unlock(&work_queue->lock);
}

/* ---- work_queue.c. The caller holds the lock. ---- */

/* Unlocks, then wakes the host if it has work before `host_deadline`. */
void work_queue_unlock_and_wake_host(struct work_queue *work_queue);
/* Admits `task`, whose keys are set, to the scheduler. */
void work_queue_schedule(struct work_queue *work_queue, struct task *task, usec now);
/* For a task whose attempt has ended: lets the duplicates that waited for it start again. */
void work_queue_release_duplicates(struct work_queue *work_queue, struct task *task, usec now);
/* `failure` is null, or why the host could not write to its store. */
void work_queue_record_store_result(struct work_queue *work_queue, const char *failure, usec now);
/* Records in the prefetch estimator whether the host has work. */
void work_queue_update_estimator(struct work_queue *work_queue, usec now);
/* Returns the time at which the host must next dispatch. */
usec work_queue_get_deadline(const struct work_queue *work_queue);
/* Returns how many more tasks the backlog accepts now. */
uint32_t work_queue_get_free_slots(const struct work_queue *work_queue);

/* ---- work_queue_results.c. The caller holds the lock. ---- */

/* Applies `result` to every task of the run that `leader` leads. */
void work_queue_apply_run_result(struct work_queue *work_queue, struct task *leader,
                                 const warren_result *result, usec now);
/* Applies `result` to an active task that is in no run of the host. */
void work_queue_apply_task_result(struct work_queue *work_queue, struct task *task,
                                  const warren_result *result, usec now);

/* ---- work_queue_deduplication.c. The caller holds the lock, which is dropped for the host. ----
 */

/* Removes from the `count` jobs in `run_jobs` those whose key has succeeded or is running, and
 * returns how many remain. */
uint32_t work_queue_filter_duplicates(struct work_queue *work_queue, uint32_t count);
/* Has the host record the keys of `to_record`, which completes those tasks. */
void work_queue_record_keys(struct work_queue *work_queue, usec now);
