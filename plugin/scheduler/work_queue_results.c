/* Converts the result of a run into a verdict for each task, and applies it to the scheduler. */
#include "work_queue_private.h"

#include <stdio.h>

#include "parse.h"
#include "trace_context.h"

static void count_run(warren_health *counts, usec duration)
{
    counts->runs++;
    counts->run_time += (uint64_t)MAX(duration, 0);
    usec bound = 100;
    for (size_t bucket = 0; bucket < WARREN_RUN_BUCKETS; bucket++, bound *= 10)
        if (duration <= bound) {
            counts->runs_within[bucket]++;
            break;
        }
}

/* ---- Before the scheduler ---- */

/* A message that asks for a reply is done only when that is confirmed. */
static uint32_t queue_reply(struct work_queue *work_queue, struct task *task,
                            const warren_result *result)
{
    enum reply_mode mode = work_queue->execution->reply;
    bool has_reply = mode != REPLY_NEVER &&
                     (result->message_count || result->reply.size ||
                      (result->reply.data && (mode == REPLY_ALWAYS || task->reply_count)));
    if (!has_reply || task->is_reply_undelivered ||
        !fields_get_bytes(task->message.properties, "reply-to").size)
        return WARREN_DONE;
    if (!task_copy_replies(task, result)) {
        task_set_reason(task, "there is no memory for the reply");
        return WARREN_LATER;
    }
    list_append(&work_queue->replies, &task->reply_link);
    notifier_signal(work_queue->io_notifier);
    return WARREN_HANDED_ON;
}

/* A message with a deduplication key is done only when the host has recorded that. */
static uint32_t queue_key(struct work_queue *work_queue, struct task *task)
{
    if (!task->deduplication_key.data || task->is_key_recorded)
        return WARREN_DONE;
    list_init(&task->record_link);
    list_append(&work_queue->to_record, &task->record_link);
    return WARREN_HANDED_ON;
}

static void record_failure(struct work_queue *work_queue, struct task *task,
                           const warren_result *result, bool is_overdue)
{
    char reason[ERROR_TEXT_SIZE];
    const char *host_reason = result->reason ? result->reason : "";
    bool timed_out = is_overdue && result->verdict != WARREN_LATER;
    if (timed_out)
        snprintf(reason, sizeof reason, "timed out after %s%s%s",
                 format_duration(work_queue->scheduler.config.timeout).text,
                 *host_reason ? ": " : "", host_reason);
    task_set_reason(task, timed_out ? reason : host_reason);
    /* If the memo cannot be copied, the next attempt only repeats more work. */
    task_copy_bytes(&task->memo, result->memo);
    task->job.has_memo = task->memo.data || task->reply.data;
    if (!work_queue->scheduler.is_paused && !work_queue->store_failure_count)
        snprintf(work_queue->pause_reason, sizeof work_queue->pause_reason, "%s",
                 task_get_reason(task));
}

static void record_result(struct work_queue *work_queue, struct task *task,
                          const warren_result *result, bool is_overdue)
{
    if (task->job.state == JOB_RUNNING && !task->stored_id && result->verdict != WARREN_LATER)
        prefetch_estimator_add_sample(&work_queue->estimator, task->size_bytes);
    task->job.verdict = result->verdict;
    task->job.is_outage = result->flags & WARREN_RESULT_OUTAGE;
    task->job.retry_after =
        (usec)MIN(result->retry_after, MAX_RETRY_AFTER / MILLISECOND) * MILLISECOND;
    if (result->verdict == WARREN_DONE)
        task->job.verdict = queue_reply(work_queue, task, result);
    else if (result->verdict != WARREN_HANDED_ON)
        record_failure(work_queue, task, result, is_overdue);
    if (task->job.verdict == WARREN_DONE)
        task->job.verdict = queue_key(work_queue, task);
}

/* ---- After the scheduler ---- */

static void handle_job_transition(struct work_queue *work_queue, struct task *task, usec now)
{
    struct job *job = &task->job;
    if (!job_is_active(job))
        work_queue_release_duplicates(work_queue, task, now);
    if (job->state == JOB_DELAYED && job->verdict == WARREN_LATER) {
        event_queue_log(work_queue->event_queue, WARREN_LOG_WARNING,
                        "a message was deferred while others succeed; it runs again in %s: %s%s",
                        format_duration(job->state_time - now).text, task_get_reason(task),
                        message_format_label(&task->message).text);
    } else if (job->state == JOB_DELAYED) {
        work_queue->counts.retried++;
        event_queue_log(work_queue->event_queue, WARREN_LOG_WARNING,
                        "attempt %u of %u failed, next in %s: %s%s", job->failure_count,
                        work_queue->scheduler.config.attempts,
                        format_duration(job->state_time - now).text, task_get_reason(task),
                        message_format_label(&task->message).text);
    } else if (job->state == JOB_SETTLED && task->stored_id) {
        list_remove(&job->link);
        work_queue->scheduler.settled_count--;
        scheduler_release_key(&work_queue->scheduler, job, now);
        list_append(&work_queue->to_report, &job->link);
        work_queue->backlog_count--;
        work_queue->backlog_bytes -= task->size_bytes;
        work_queue->counts.parked += job->disposition == DISPOSITION_RETRIES_EXHAUSTED;
    }
}

static void apply_recorded_results(struct work_queue *work_queue, struct job **jobs, uint32_t count,
                                   enum batch_retry_mode retry_mode, usec now)
{
    struct scheduler *scheduler = &work_queue->scheduler;
    bool was_paused = scheduler->is_paused, can_batch_wakeup = true;
    scheduler_apply_results(scheduler, jobs, count, retry_mode, now);
    for (uint32_t i = 0; i < count; i++) {
        handle_job_transition(work_queue, task_from_link(&jobs[i]->link), now);
        if (jobs[i]->verdict == WARREN_HANDED_ON)
            can_batch_wakeup &= scheduler->waiting_count || work_queue->ack_batch_size > 1;
        else
            can_batch_wakeup &= jobs[i]->verdict == WARREN_DONE;
    }
    work_queue_update_estimator(work_queue, now);
    if (!can_batch_wakeup || scheduler->settled_count >= work_queue->ack_batch_size ||
        work_queue->is_stopping || scheduler->is_halted || scheduler->is_paused != was_paused)
        notifier_signal(work_queue->io_notifier);
}

void work_queue_apply_task_result(struct work_queue *work_queue, struct task *task,
                                  const warren_result *result, usec now)
{
    ASSERT(work_queue_is_locked(work_queue));
    struct job *job = &task->job;
    record_result(work_queue, task, result, false);
    apply_recorded_results(work_queue, &job, 1, BATCH_RETRY_PER_MESSAGE, now);
}

static warren_result get_message_result(const warren_run *run, const warren_result *run_result,
                                        uint64_t index)
{
    warren_result result = *run_result;
    if (run_result->each) {
        result = (warren_result){};
        memcpy(&result, (const char *)run_result->each + index * run_result->size,
               MIN(run_result->size, sizeof result));
        if (result.verdict == WARREN_PENDING || result.verdict == WARREN_HANDED_ON)
            result.verdict = WARREN_FAILED;
    } else if (run->batched) {
        result.reply = (warren_bytes){};
        result.message_count = 0;
        result.memo.data = index == 0 ? result.memo.data : nullptr;
    }
    return result;
}

void work_queue_apply_run_result(struct work_queue *work_queue, struct task *leader,
                                 const warren_result *result, usec now)
{
    ASSERT(work_queue_is_locked(work_queue));
    const warren_run *run = &leader->run;
    uint32_t count = (uint32_t)run->count;
    enum batch_retry_mode retry_mode = result->each        ? BATCH_RETRY_PER_MESSAGE
                                       : result->memo.data ? BATCH_RETRY_WHOLE_BATCH
                                                           : BATCH_RETRY_BISECT;
    for (uint32_t i = 0; i < count; i++) {
        warren_result message_result = get_message_result(run, result, i);
        work_queue->run_jobs[i] = &task_from_run(run, i)->job;
        record_result(work_queue, task_from_run(run, i), &message_result, leader->job.is_overdue);
    }
    if (result->each || result->verdict != WARREN_HANDED_ON) {
        count_run(&work_queue->counts, now - leader->job.state_time);
        task_end_run(leader);
        if (work_queue->in_callback == leader)
            work_queue->in_callback = nullptr;
    }
    if (count > 1 && retry_mode == BATCH_RETRY_BISECT &&
        (result->verdict == WARREN_FAILED || result->verdict == WARREN_INVALID))
        event_queue_log(work_queue->event_queue, WARREN_LOG_WARNING,
                        "a batch of %u failed, and is halved: %s", count, task_get_reason(leader));
    apply_recorded_results(work_queue, work_queue->run_jobs, count, retry_mode, now);
}

void work_queue_finish(struct work_queue *work_queue, warren_run *run, const warren_result *result)
{
    if (result->verdict == WARREN_PENDING && !result->each)
        return;
    work_queue_lock(work_queue);
    bool is_in_callback = work_queue->in_callback != nullptr;
    usec previous_deadline = work_queue_get_deadline(work_queue);
    work_queue_apply_run_result(work_queue, CONTAINER_OF(run, struct task, run), result,
                                clock_now());
    if (!is_in_callback && work_queue_get_deadline(work_queue) < previous_deadline)
        notifier_signal(&work_queue->event_queue->notifier);
    work_queue_unlock(work_queue);
}

void work_queue_complete_reply(struct work_queue *work_queue, struct task *task, uint32_t verdict,
                               const char *reason)
{
    work_queue_lock(work_queue);
    work_queue_apply_task_result(
        work_queue, task, &(warren_result){.verdict = verdict, .reason = reason}, clock_now());
    work_queue_unlock_and_wake_host(work_queue);
}
