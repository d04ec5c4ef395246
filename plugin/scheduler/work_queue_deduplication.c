/* deduplicate-by. A key is looked up before a run starts, and recorded between its success and its
 * ack. A duplicate of a running task is handed on, and starts again when that task's attempt has
 * ended. */
#include "work_queue_private.h"

#include <stdio.h>
#include <string.h>

enum { MAX_RECORD_BATCH_COUNT = 4096 };

static uint64_t get_window(const struct work_queue *work_queue)
{
    return (uint64_t)(work_queue->execution->deduplicate_window / MILLISECOND);
}

/* Sets `is_key_recorded` of each task. Returns false, with the host's reason, if the store has
 * failed. */
static bool look_up_keys(struct work_queue *work_queue, struct job **jobs, uint32_t count,
                         char reason[ERROR_TEXT_SIZE])
{
    const char *failure = nullptr;
    work_queue_unlock(work_queue);
    for (uint32_t i = 0; i < count && !failure; i++) {
        struct task *task = task_from_link(&jobs[i]->link);
        uint32_t is_found = 0;
        if (task->deduplication_key.data)
            failure = work_queue->deduplication_extension.find_key(
                work_queue->event_queue->host.context, task->deduplication_key,
                get_window(work_queue), &is_found);
        task->is_key_recorded = is_found && !failure;
    }
    if (failure)
        snprintf(reason, ERROR_TEXT_SIZE, "cannot look up a deduplication key: %s", failure);
    work_queue_lock(work_queue);
    return !failure;
}

uint32_t work_queue_filter_duplicates(struct work_queue *work_queue, uint32_t count)
{
    ASSERT(work_queue_is_locked(work_queue));
    struct job **jobs = work_queue->starting_jobs;
    char reason[ERROR_TEXT_SIZE];
    memcpy(jobs, work_queue->run_jobs, count * sizeof(struct job *));
    bool is_store_usable = look_up_keys(work_queue, jobs, count, reason);

    uint32_t kept_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct task *task = task_from_link(&jobs[i]->link);
        warren_result result = {.verdict = WARREN_HANDED_ON};
        if (task->is_key_recorded) {
            result.verdict = WARREN_DONE;
            task->job.is_duplicate = true;
            work_queue->counts.deduplicated++;
        } else if (!is_store_usable) {
            result = (warren_result){.verdict = WARREN_LATER,
                                     .reason = reason,
                                     .memo = task->memo,
                                     .flags = WARREN_RESULT_OUTAGE};
        } else if (!task->deduplication_key.data ||
                   running_keys_add(&work_queue->running_keys, task)) {
            work_queue->run_jobs[kept_count++] = jobs[i];
            continue;
        }
        if (!kept_count && i + 1 < count)
            scheduler_replace_leader(&work_queue->scheduler, jobs[i], jobs[i + 1]);
        work_queue_apply_task_result(work_queue, task, &result, clock_now());
    }
    return kept_count;
}

void work_queue_record_keys(struct work_queue *work_queue, usec now)
{
    ASSERT(work_queue_is_locked(work_queue));
    if (list_is_empty(&work_queue->to_record) || now < work_queue->next_store_time)
        return;
    /* Other threads only append to the list, so these stay at its head. */
    warren_bytes keys[MAX_RECORD_BATCH_COUNT];
    uint64_t count = 0;
    for (struct list *node = work_queue->to_record.next;
         node != &work_queue->to_record && count < LENGTH(keys); node = node->next)
        keys[count++] = CONTAINER_OF(node, struct task, record_link)->deduplication_key;
    work_queue_unlock(work_queue);
    const char *failure = work_queue->deduplication_extension.record_keys(
        work_queue->event_queue->host.context, keys, count, get_window(work_queue));
    work_queue_lock(work_queue);

    now = clock_now();
    work_queue_record_store_result(work_queue, failure, now);
    for (uint64_t i = 0; i < count && !failure; i++) {
        struct task *task =
            CONTAINER_OF(list_pop(&work_queue->to_record), struct task, record_link);
        task->is_key_recorded = true;
        work_queue_apply_task_result(work_queue, task, &(warren_result){.verdict = WARREN_DONE},
                                     now);
    }
    notifier_signal(work_queue->io_notifier);
}
