/* The host thread's side of a work queue: starts runs and stores messages. */
#include "work_queue_private.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A dispatch returns after this long, so that the host's loop can serve its other work. */
constexpr usec TIME_SLICE = 10 * MILLISECOND;

enum { MAX_STORE_BATCH_COUNT = 1024, MAX_STORE_BATCH_BYTES = 16 << 20 };

/* ---- Calling the host; the lock is held, and dropped for each call ---- */

static usec start_run(struct work_queue *work_queue, uint32_t count, usec now)
{
    ASSERT(work_queue_is_locked(work_queue));
    const warren_host *host = &work_queue->event_queue->host;
    struct task *leader = task_from_link(&work_queue->run_jobs[0]->link);
    bool returns_reply = leader->is_reply_undelivered;
    if (leader->decode_error || (leader->reply.data && !returns_reply)) {
        warren_result known_result = {.verdict = leader->decode_error ? WARREN_FAILED : WARREN_DONE,
                                      .reason = leader->decode_error,
                                      .reply = leader->reply};
        work_queue_apply_task_result(work_queue, leader, &known_result, now);
        return now;
    }
    if (work_queue->execution->deduplicate_by && !returns_reply) {
        count = work_queue_filter_duplicates(work_queue, count);
        now = clock_now();
        if (!count)
            return now;
        leader = task_from_link(&work_queue->run_jobs[0]->link);
    }
    warren_run *run =
        task_begin_run(work_queue->run_jobs, count, work_queue->scheduler.config.batch_size > 1);
    if (!run) {
        for (struct job **job = work_queue->run_jobs + count; job-- > work_queue->run_jobs;)
            work_queue_apply_task_result(
                work_queue, task_from_link(&(*job)->link),
                &(warren_result){.verdict = WARREN_LATER, .reason = "out of memory"}, now);
        return now;
    }

    run->flags = work_queue->execution->reply == REPLY_NEVER ? WARREN_RUN_NO_REPLY : 0;
    run->concurrency = work_queue->scheduler.config.concurrency;
    if (returns_reply)
        run->memo = leader->reply;

    work_queue->in_callback = leader;
    work_queue_unlock(work_queue);
    uint32_t verdict =
        returns_reply ? work_queue->replies_extension.take_undelivered_reply(host->context, run)
                      : host->run_workflow(host->context, run);
    work_queue_lock(work_queue);
    now = clock_now();
    if (work_queue->in_callback && verdict != WARREN_PENDING)
        work_queue_apply_run_result(work_queue, leader, &(warren_result){.verdict = verdict}, now);
    work_queue->in_callback = nullptr;
    return now;
}

static void expire_runs(struct work_queue *work_queue, usec now)
{
    ASSERT(work_queue_is_locked(work_queue));
    const warren_host *host = &work_queue->event_queue->host;
    struct job *job;
    while ((job = scheduler_take_overdue(&work_queue->scheduler, now))) {
        warren_run *run = &task_from_link(&job->link)->run;
        if (!run->count)
            continue;
        work_queue_unlock(work_queue);
        if (host->expire_run)
            host->expire_run(host->context, run);
        work_queue_lock(work_queue);
    }
}

static void store_arrivals(struct work_queue *work_queue, usec now)
{
    ASSERT(work_queue_is_locked(work_queue));
    const warren_host *host = &work_queue->event_queue->host;
    const warren_message *messages[MAX_STORE_BATCH_COUNT];
    uint64_t ids[MAX_STORE_BATCH_COUNT], count = 0, bytes = 0;
    uint32_t capacity = MIN(work_queue_get_free_slots(work_queue), MAX_STORE_BATCH_COUNT);
    if (!capacity || !work_queue->unstored_count || now < work_queue->next_store_time)
        return;

    for (; count < capacity && bytes < MAX_STORE_BATCH_BYTES && work_queue->unstored_count;
         count++) {
        struct task *task = task_from_link(list_pop(&work_queue->unstored));
        work_queue->unstored_count--;
        messages[count] = &task->message;
        ids[count] = 0;
        bytes += task->size_bytes;
    }
    uint64_t disconnect_count = work_queue->disconnect_count;
    work_queue->is_storing = true;
    work_queue_unlock(work_queue);
    const char *failure = host->persist(host->context, messages, count, ids);
    work_queue_lock(work_queue);
    work_queue->is_storing = false;
    for (uint64_t i = 0; i < count && !failure; i++)
        failure = ids[i] ? nullptr : "the host gave a message no id";

    now = clock_now();
    work_queue_record_store_result(work_queue, failure, now);
    for (uint64_t i = 0; i < count; i++) {
        struct task *task =
            CONTAINER_OF(messages[failure ? count - 1 - i : i], struct task, message);
        if (!failure) {
            task->stored_id = ids[i];
            work_queue->backlog_count++;
            work_queue->backlog_bytes += task->size_bytes;
            prefetch_estimator_add_sample(&work_queue->estimator, task->size_bytes);
            scheduler_settle(&work_queue->scheduler, &task->job, DISPOSITION_PERSISTED);
        } else if (disconnect_count == work_queue->disconnect_count) {
            list_prepend(&work_queue->unstored, &task->job.link);
            work_queue->unstored_count++;
        } else {
            scheduler_settle(&work_queue->scheduler, &task->job, DISPOSITION_CONNECTION_LOST);
        }
    }
    work_queue_update_estimator(work_queue, now);
    notifier_signal(work_queue->io_notifier);
}

static void report_progress(struct work_queue *work_queue)
{
    ASSERT(work_queue_is_locked(work_queue));
    const warren_host *host = &work_queue->event_queue->host;
    char position[POSITION_SIZE];
    struct list settled;
    list_init(&settled);
    list_splice(&settled, &work_queue->to_report);
    memcpy(position, work_queue->position, sizeof position);
    work_queue->position[0] = '\0';

    work_queue_unlock(work_queue);
    list_for_each (node, &settled) {
        struct task *task = task_from_link(node);
        bool is_completed = task->job.disposition == DISPOSITION_COMPLETED;
        warren_result result = {.size = sizeof result,
                                .verdict = is_completed ? WARREN_DONE : WARREN_FAILED,
                                .reason = is_completed ? "" : task_get_reason(task),
                                .messages = &task->message,
                                .message_count = 1};
        host->settle(host->context, task->stored_id, task->job.failure_count + is_completed,
                     &result);
    }
    tasks_free(&settled);
    if (*position && host->save_position)
        host->save_position(host->context, position);
    work_queue_lock(work_queue);
}

static void process_queue(void *argument)
{
    struct work_queue *work_queue = argument;
    work_queue_lock(work_queue);
    expire_runs(work_queue, clock_now());
    store_arrivals(work_queue, clock_now());

    uint32_t count;
    usec now = clock_now(), slice_end = now + TIME_SLICE;
    while (now < slice_end &&
           (count = scheduler_start(&work_queue->scheduler, now, work_queue->run_jobs)))
        now = start_run(work_queue, count, now);
    work_queue_record_keys(work_queue, now);
    report_progress(work_queue);

    usec deadline = work_queue->host_deadline = work_queue_get_deadline(work_queue);
    work_queue_unlock(work_queue);
    if (deadline <= now)
        notifier_signal(&work_queue->event_queue->notifier);
    else
        event_queue_wake_at(work_queue->event_queue, deadline);
}

uint32_t work_queue_dispatch(struct work_queue *work_queue)
{
    return event_queue_dispatch(work_queue->event_queue, process_queue, work_queue);
}

uint32_t work_queue_resume(struct work_queue *work_queue, const warren_message *message,
                           uint64_t id)
{
    if (!work_queue->event_queue->host.settle || !id) {
        event_queue_log(work_queue->event_queue, WARREN_LOG_ERROR,
                        "resume needs the host's settle callback and a non-zero id");
        return WARREN_ERROR;
    }
    work_queue_lock(work_queue);
    uint32_t status = work_queue_get_free_slots(work_queue) ? WARREN_OK : WARREN_FULL;
    struct task *task = status == WARREN_OK ? task_from_store(message, id) : nullptr;
    if (task) {
        execution_config_set_keys(work_queue->execution, task);
        task->job.is_owned = true;
        task->job.arrival_time = clock_now();
        work_queue->backlog_count++;
        work_queue->backlog_bytes += task->size_bytes;
        work_queue_schedule(work_queue, task, task->job.arrival_time);
        notifier_signal(&work_queue->event_queue->notifier);
    } else if (status == WARREN_OK) {
        event_queue_log(work_queue->event_queue, WARREN_LOG_ERROR,
                        "a stored message is too large or nested too deeply to be resumed");
        status = WARREN_ERROR;
    }
    work_queue_unlock(work_queue);
    return status;
}

void work_queue_release(struct work_queue *work_queue)
{
    work_queue_lock(work_queue);
    work_queue_record_keys(work_queue, clock_now());
    list_init(&work_queue->to_record);
    work_queue_unlock(work_queue);
    scheduler_abandon(&work_queue->scheduler, &work_queue->unstored);
    work_queue_dispatch(work_queue);
    tasks_free(&work_queue->unstored);
    free(work_queue->run_jobs);
    free(work_queue->starting_jobs);
    pthread_mutex_destroy(&work_queue->lock);
}
