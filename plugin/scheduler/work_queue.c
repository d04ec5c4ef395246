#include "work_queue_private.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"
#include "backoff.h"

constexpr usec FIRST_STORE_DELAY = 250 * MILLISECOND;
constexpr usec MAX_STORE_DELAY = 4 * SECOND;

enum { MAX_BACKLOG_BYTES = 64 << 20 };

bool work_queue_init(struct work_queue *work_queue, const struct execution_config *execution,
                     bool auto_ack, struct event_queue *event_queue, struct notifier *io_notifier)
{
    *work_queue = (struct work_queue){
        .event_queue = event_queue,
        .io_notifier = io_notifier,
        .execution = execution,
        .run_jobs = calloc(execution->scheduler.batch_size + 1, sizeof(struct job *)),
        .starting_jobs = calloc(execution->scheduler.batch_size + 1, sizeof(struct job *)),
        .ack_batch_size = 1,
        .host_deadline = NEVER,
        .auto_ack = auto_ack,
        .stop_deadline = NEVER};
    host_read_extension(&event_queue->host, WARREN_HOST_REPLIES, &work_queue->replies_extension,
                        sizeof work_queue->replies_extension);
    host_read_extension(&event_queue->host, WARREN_HOST_DEDUPLICATION,
                        &work_queue->deduplication_extension,
                        sizeof work_queue->deduplication_extension);
    pthread_mutex_init(&work_queue->lock, nullptr);
    scheduler_init(&work_queue->scheduler, &execution->scheduler);
    list_init(&work_queue->unstored);
    list_init(&work_queue->to_report);
    list_init(&work_queue->replies);
    list_init(&work_queue->to_record);
    running_keys_init(&work_queue->running_keys);
    return work_queue->run_jobs && work_queue->starting_jobs;
}

static bool is_asynchronous(const struct work_queue *work_queue)
{
    return !work_queue->execution->synchronous;
}

uint32_t work_queue_get_free_slots(const struct work_queue *work_queue)
{
    ASSERT(work_queue_is_locked(work_queue));
    const struct scheduler *scheduler = &work_queue->scheduler;
    uint64_t max_count = work_queue->execution->backlog;
    if (scheduler->config.limit)
        max_count = MIN(max_count, scheduler->config.limit - scheduler->done_count);
    if (scheduler->is_halted || work_queue->backlog_count >= max_count ||
        work_queue->backlog_bytes >= MAX_BACKLOG_BYTES)
        return 0;
    return (uint32_t)(max_count - work_queue->backlog_count);
}

usec work_queue_get_deadline(const struct work_queue *work_queue)
{
    ASSERT(work_queue_is_locked(work_queue));
    if (!list_is_empty(&work_queue->to_report) || *work_queue->position)
        return 0;
    bool needs_store = !list_is_empty(&work_queue->to_record) ||
                       (work_queue->unstored_count && work_queue_get_free_slots(work_queue));
    usec store = needs_store ? work_queue->next_store_time : NEVER;
    return MIN(store, scheduler_get_deadline(&work_queue->scheduler));
}

void work_queue_update_estimator(struct work_queue *work_queue, usec now)
{
    ASSERT(work_queue_is_locked(work_queue));
    const struct scheduler *scheduler = &work_queue->scheduler;
    bool is_storing = work_queue->unstored_count || work_queue->is_storing;
    bool is_running =
        (scheduler->waiting_count || scheduler->running_count) && !scheduler->is_paused;
    prefetch_estimator_set_busy(&work_queue->estimator,
                                is_asynchronous(work_queue) ? is_storing : is_running, now);
}

void work_queue_schedule(struct work_queue *work_queue, struct task *task, usec now)
{
    ASSERT(work_queue_is_locked(work_queue));
    if (task->decode_error) { /* a retry cannot help, and it must not join a batch */
        task->job.is_last_attempt = true;
        task->job.group = ++work_queue->scheduler.last_group;
    }
    scheduler_admit(&work_queue->scheduler, &task->job, now);
}

void work_queue_release_duplicates(struct work_queue *work_queue, struct task *task, usec now)
{
    ASSERT(work_queue_is_locked(work_queue));
    struct list duplicates;
    list_init(&duplicates);
    running_keys_remove(&work_queue->running_keys, task, &duplicates);
    if (!list_is_empty(&duplicates))
        notifier_signal(work_queue->io_notifier); /* those whose connection is lost are settled */
    for (struct list *node; (node = list_pop(&duplicates));) {
        node->next = nullptr;
        scheduler_repeat(&work_queue->scheduler, &CONTAINER_OF(node, struct task, key_link)->job,
                         now);
    }
}

void work_queue_record_store_result(struct work_queue *work_queue, const char *failure, usec now)
{
    if (!failure) {
        work_queue->store_failure_count = 0;
        return;
    }
    snprintf(work_queue->pause_reason, sizeof work_queue->pause_reason, "cannot store messages: %s",
             failure);
    work_queue->next_store_time = now + get_backoff_delay(FIRST_STORE_DELAY, MAX_STORE_DELAY,
                                                          work_queue->store_failure_count++);
}

void work_queue_unlock_and_wake_host(struct work_queue *work_queue)
{
    bool is_earlier = work_queue_get_deadline(work_queue) < work_queue->host_deadline;
    work_queue_unlock(work_queue);
    if (is_earlier)
        notifier_signal(&work_queue->event_queue->notifier);
}

void work_queue_admit(struct work_queue *work_queue, struct list *tasks, usec now)
{
    if (list_is_empty(tasks))
        return;
    list_for_each (node, tasks) /* this may parse a body, so it precedes the lock */
        execution_config_set_keys(work_queue->execution, task_from_link(node));
    work_queue_lock(work_queue);
    list_for_each (node, tasks) {
        struct task *task = task_from_link(node);
        ASSERT(job_is_unscheduled(&task->job));
        if (!task->stored_id) {
            work_queue->counts.received += !task->is_counted;
            task->is_counted = true;
            work_queue->held_bytes += task->size_bytes;
            task->job.arrival_time = task->job.state_time = now;
        }
        task->job.is_owned |= task->stored_id != 0;
        if (task->must_store && !task->stored_id) {
            if (task->job.state == JOB_SETTLED)
                job_set_state(&task->job, JOB_DETACHED);
            list_append(&work_queue->unstored, node);
            work_queue->unstored_count++;
        } else {
            work_queue_schedule(work_queue, task, now);
        }
    }
    list_init(tasks);
    work_queue_update_estimator(work_queue, now);
    work_queue_unlock_and_wake_host(work_queue);
}

void work_queue_retry_later(struct work_queue *work_queue, struct task *task, usec now)
{
    work_queue_lock(work_queue);
    work_queue->held_bytes += task->size_bytes;
    scheduler_retry_later(&work_queue->scheduler, &task->job, now);
    work_queue_unlock_and_wake_host(work_queue);
}

void work_queue_release_key(struct work_queue *work_queue, struct task *task, usec now)
{
    work_queue_lock(work_queue);
    scheduler_release_key(&work_queue->scheduler, &task->job, now);
    work_queue_unlock_and_wake_host(work_queue);
}

void work_queue_take_replies(struct work_queue *work_queue, struct list *tasks)
{
    work_queue_lock(work_queue);
    list_splice(tasks, &work_queue->replies);
    work_queue_unlock(work_queue);
}

bool work_queue_return_reply(struct work_queue *work_queue, struct task *task)
{
    if (!work_queue->replies_extension.take_undelivered_reply || !task->reply.size)
        return false;
    work_queue_lock(work_queue);
    task->is_reply_undelivered = true;
    scheduler_repeat(&work_queue->scheduler, &task->job, clock_now());
    work_queue_release_duplicates(work_queue, task, clock_now());
    work_queue_unlock_and_wake_host(work_queue);
    return true;
}

void work_queue_set_held(struct work_queue *work_queue, bool is_held)
{
    work_queue_lock(work_queue);
    work_queue->scheduler.is_held = is_held;
    work_queue_unlock_and_wake_host(work_queue);
}

uint64_t work_queue_collect(struct work_queue *work_queue, struct list *tasks,
                            uint32_t ack_batch_size)
{
    uint64_t bytes = 0;
    work_queue_lock(work_queue);
    list_for_each (node, &work_queue->scheduler.settled)
        bytes += task_from_link(node)->size_bytes;
    work_queue->held_bytes -= bytes;
    work_queue->ack_batch_size = work_queue->scheduler.settled_count ? ack_batch_size : 1;
    scheduler_take_settled(&work_queue->scheduler, tasks);
    work_queue_unlock(work_queue);
    return bytes;
}

static const struct list *get_unacknowledged_list(const struct work_queue *work_queue,
                                                  uint32_t *count)
{
    ASSERT(work_queue_is_locked(work_queue));
    bool uses_store = is_asynchronous(work_queue);
    *count = uses_store ? work_queue->unstored_count : work_queue->scheduler.waiting_count;
    return uses_store ? &work_queue->unstored : &work_queue->scheduler.waiting;
}

void work_queue_get_snapshot(struct work_queue *work_queue, struct work_queue_snapshot *snapshot)
{
    const struct scheduler *scheduler = &work_queue->scheduler;
    work_queue_lock(work_queue);
    const struct list *jobs = get_unacknowledged_list(work_queue, &snapshot->waiting_count);
    snapshot->waiting_since =
        snapshot->waiting_count ? job_from_link(jobs->next)->state_time : NEVER;
    snapshot->delayed_count = is_asynchronous(work_queue) ? 0 : scheduler->delayed_count;
    snapshot->blocked_count = is_asynchronous(work_queue) ? 0 : scheduler->blocked_count;
    snapshot->has_replies = !list_is_empty(&work_queue->replies);
    snapshot->active_count = scheduler->active_count;
    snapshot->settled_count = scheduler->settled_count;
    snapshot->held_bytes = work_queue->held_bytes;
    snapshot->retry_hold_count = scheduler->retry_hold_count;

    snapshot->window = prefetch_estimator_get_window(&work_queue->estimator,
                                                     scheduler_get_min_window(&scheduler->config));
    snapshot->is_paused = scheduler->is_paused || work_queue->store_failure_count;
    snapshot->is_store_failing = work_queue->store_failure_count > 0;
    snapshot->needs_new_probe =
        !is_asynchronous(work_queue) && scheduler_needs_new_probe(scheduler);
    snapshot->progress = scheduler->done_count + work_queue->counts.parked +
                         work_queue->counts.rejected + work_queue->counts.deduplicated;
    bool is_idle = !scheduler->active_count && !scheduler->waiting_count;
    snapshot->idle_delayed_count = is_idle ? scheduler->delayed_count : 0;
    snapshot->idle_blocked_count =
        is_idle ? scheduler->blocked_count + work_queue->unstored_count : 0;
    if (snapshot->is_paused || snapshot->idle_delayed_count)
        memcpy(snapshot->pause_reason, work_queue->pause_reason, sizeof snapshot->pause_reason);

    /* A stored message's outage is no reason to stop storing. */
    snapshot->is_throttled =
        is_asynchronous(work_queue) ? work_queue->store_failure_count > 0 : scheduler->is_paused;
    snapshot->is_stopping = work_queue->is_stopping || scheduler->is_halted;
    snapshot->stop_deadline = work_queue->stop_deadline;
    snapshot->is_drained =
        snapshot->is_stopping && !snapshot->active_count && !snapshot->settled_count &&
        !work_queue->is_storing &&
        (scheduler->is_halted || !(scheduler->waiting_count + scheduler->delayed_count));
    work_queue_unlock(work_queue);
}

static void release_unstored(struct work_queue *work_queue, enum disposition disposition)
{
    ASSERT(work_queue_is_locked(work_queue));
    list_for_each (node, &work_queue->unstored) {
        struct job *job = job_from_link(node);
        bool is_kept =
            work_queue->scheduler.is_halted ? !job->needs_refresh : job->requeue_disabled;
        if (disposition == DISPOSITION_REQUEUED && is_kept)
            continue;
        list_remove(node);
        work_queue->unstored_count--;
        scheduler_settle(&work_queue->scheduler, job, disposition);
    }
}

void work_queue_requeue_waiting(struct work_queue *work_queue, usec now)
{
    work_queue_lock(work_queue);
    scheduler_requeue_waiting(&work_queue->scheduler, now);
    release_unstored(work_queue, DISPOSITION_REQUEUED);
    work_queue_update_estimator(work_queue, now);
    work_queue_unlock(work_queue);
    notifier_signal(work_queue->io_notifier);
}

void work_queue_requeue_marked(struct work_queue *work_queue, usec now)
{
    work_queue_lock(work_queue);
    scheduler_requeue_marked(&work_queue->scheduler, now);
    release_unstored(work_queue, DISPOSITION_REQUEUED);
    work_queue_unlock(work_queue);
}

uint32_t work_queue_restart_estimator(struct work_queue *work_queue, usec now)
{
    work_queue_lock(work_queue);
    uint32_t count;
    const struct list *jobs = get_unacknowledged_list(work_queue, &count);
    work_queue_update_estimator(work_queue, now);
    if (count)
        prefetch_estimator_restart(&work_queue->estimator,
                                   now - job_from_link(jobs->next)->state_time,
                                   task_from_link(jobs->previous)->size_bytes);
    uint32_t window = prefetch_estimator_get_window(
        &work_queue->estimator, scheduler_get_min_window(&work_queue->scheduler.config));
    work_queue_unlock(work_queue);
    return window;
}

void work_queue_visit_runs(struct work_queue *work_queue, usec now,
                           void (*visit)(void *context, struct task *task, bool is_long),
                           void *context)
{
    struct scheduler *scheduler = &work_queue->scheduler;
    work_queue_lock(work_queue);
    usec min_duration = (now - scheduler_get_oldest_time(scheduler)) / 2;
    struct list *lists[] = {&scheduler->active, &scheduler->overdue};
    for (size_t i = 0; i < LENGTH(lists); i++)
        list_for_each (node, lists[i]) {
            const struct job *job = job_from_link(node);
            if (job->state == JOB_RUNNING && !job->is_owned)
                visit(context, task_from_link(node),
                      !scheduler->is_paused && now - job->state_time >= min_duration);
        }
    work_queue_unlock(work_queue);
}

void work_queue_disconnect(struct work_queue *work_queue, usec now)
{
    work_queue_lock(work_queue);
    work_queue->disconnect_count++;
    scheduler_disconnect(&work_queue->scheduler, now);
    release_unstored(work_queue, DISPOSITION_CONNECTION_LOST);
    work_queue_update_estimator(work_queue, now);
    work_queue_unlock(work_queue);
}

void work_queue_add_counts(struct work_queue *work_queue, struct work_queue_counts increment)
{
    work_queue_lock(work_queue);
    work_queue->counts.received += increment.received;
    work_queue->counts.parked += increment.parked;
    work_queue->counts.rejected += increment.rejected;
    work_queue_unlock(work_queue);
}

void work_queue_post_position(struct work_queue *work_queue, const char *position)
{
    work_queue_lock(work_queue);
    snprintf(work_queue->position, sizeof work_queue->position, "%s", position);
    work_queue_unlock_and_wake_host(work_queue);
}

void work_queue_stop(struct work_queue *work_queue, usec deadline)
{
    work_queue_lock(work_queue);
    work_queue->is_stopping = true;
    work_queue->scheduler.is_halted |= !work_queue->auto_ack;
    work_queue->stop_deadline = MIN(work_queue->stop_deadline, deadline);
    work_queue_unlock(work_queue);
    notifier_signal(work_queue->io_notifier);
}

void work_queue_get_health(struct work_queue *work_queue, warren_health *health)
{
    const struct scheduler *scheduler = &work_queue->scheduler;
    work_queue_lock(work_queue);
    *health = work_queue->counts;
    health->done = scheduler->done_count;
    health->unfinished = (uint64_t)scheduler->waiting_count + scheduler->active_count +
                         scheduler->blocked_count + scheduler->delayed_count +
                         work_queue->unstored_count;
    usec oldest = scheduler_get_oldest_time(scheduler);
    if (work_queue->unstored_count)
        oldest = MIN(oldest, job_from_link(work_queue->unstored.next)->arrival_time);
    work_queue_unlock(work_queue);

    health->oldest_age = oldest == NEVER ? 0 : (uint64_t)(clock_now() - oldest);
    for (size_t i = 1; i < WARREN_RUN_BUCKETS; i++)
        health->runs_within[i] += health->runs_within[i - 1];
}
