#include "task.h"

#include <stdlib.h>

#include "buffer.h"
#include "value.h"

enum { MAX_REASON_LENGTH = 1024 };

struct task *task_from_store(const warren_message *message, uint64_t id)
{
    struct task *task = calloc(1, sizeof *task);
    if (!task)
        return nullptr;
    task->stored_id = id;
    task->size_bytes = sizeof *task + message->body.size;
    if (message_copy(&task->arena, message, &task->message))
        return task;
    task_free(task);
    return nullptr;
}

void task_free(struct task *task)
{
    if (!task)
        return;
    arena_release(&task->arena);
    free(task->reason);
    free((char *)task->memo.data);
    free((char *)task->reply.data);
    task_end_run(task);
    free(task);
}

void tasks_free(struct list *tasks)
{
    list_for_each (node, tasks)
        task_free(task_from_link(node));
    list_init(tasks);
}

warren_run *task_begin_run(struct job *const *jobs, uint32_t count, bool is_batched)
{
    struct task *leader = task_from_link(&jobs[0]->link);
    const warren_message **messages =
        count == 1 ? &leader->run_message : calloc(count, sizeof(const warren_message *));
    if (!messages)
        return nullptr;
    for (uint32_t i = 0; i < count; i++)
        messages[i] = &task_from_link(&jobs[i]->link)->message;
    leader->run = (warren_run){.size = sizeof leader->run,
                               .attempt = leader->job.failure_count + 1,
                               .messages = messages,
                               .count = count,
                               .memo = leader->memo,
                               .batched = is_batched};
    return &leader->run;
}

void task_end_run(struct task *leader)
{
    if (leader->run.count > 1)
        free((void *)leader->run.messages);
    leader->run.count = 0;
}

void task_set_reason(struct task *task, const char *reason)
{
    size_t length = reason ? strnlen(reason, MAX_REASON_LENGTH) : 0;
    while (length && (reason[length] & 0xC0) == 0x80) /* do not cut a character in half */
        length--;
    char *copy = length ? strndup(reason, length) : nullptr;
    free(task->reason);
    task->reason = copy;
}

const char *task_get_reason(const struct task *task)
{
    return task->reason ? task->reason : "the workflow gave no reason";
}

bool task_copy_bytes(warren_bytes *destination, warren_bytes bytes)
{
    char *copy = bytes.data ? malloc(bytes.size + 1) : nullptr;
    if (copy)
        memcpy(copy, bytes.data, bytes.size);
    free((char *)destination->data);
    *destination = (warren_bytes){copy, copy ? bytes.size : 0};
    return copy || !bytes.data;
}

bool task_copy_replies(struct task *task, const warren_result *result)
{
    if (!result->message_count)
        return result->reply.data == task->reply.data ||
               task_copy_bytes(&task->reply, result->reply);
    [[gnu::cleanup(buffer_release)]] struct buffer bodies = {};
    warren_message *copies = arena_alloc(&task->arena, result->message_count, sizeof *copies);
    for (uint64_t i = 0; i < result->message_count; i++) {
        if (!copies || !message_copy(&task->arena, &result->messages[i], &copies[i]))
            return false;
        buffer_append(&bodies, "\n", i > 0);
        buffer_append(&bodies, copies[i].body.data, copies[i].body.size);
    }
    warren_bytes joined = {.data = bodies.bytes ? bodies.bytes : "",
                           .size = buffer_get_size(&bodies)};
    if (bodies.failed || !task_copy_bytes(&task->reply, joined))
        return false;
    task->reply_messages = copies;
    task->reply_count = result->message_count;
    return true;
}
