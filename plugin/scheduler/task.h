/* A message with its workflow state. It is the first member of one block from malloc(). */
#pragma once

#include "arena.h"
#include "scheduler.h"

struct task {
    struct job job;
    warren_message message;
    struct arena arena;  /* the parts of `message` outside that block */
    uint64_t size_bytes; /* approximate */

    const char *decode_error; /* why the message cannot be passed to a workflow, or null */
    bool is_counted;          /* as received */
    bool must_store;          /* the host must persist it before it runs */
    uint64_t stored_id;       /* 0 until then */

    warren_run run; /* its count is 0 unless the host holds a run that this task leads */
    const warren_message *run_message; /* the array of messages, for a run of one */
    char *reason;                      /* of its last failure; may be null */
    warren_bytes memo;
    warren_bytes
        reply; /* unless data is null, the workflow is done and only this is left to send */
    struct list reply_link;
    bool is_reply_undelivered; /* the reply has no recipient, so it goes back to the host */
    /* Unless 0, the replies that are left are whole messages in `arena`, and `reply` is their
     * bodies. */
    uint64_t reply_count;
    const warren_message *reply_messages;

    bool has_keys;                  /* `job.key` and `deduplication_key` are computed */
    warren_bytes deduplication_key; /* in `arena`; its data is null if it has none */
    bool is_key_recorded;
    struct list key_link; /* in running_keys; `next` is null while it is not */
    struct list record_link;
};

static inline struct task *task_from_link(struct list *node)
{
    return CONTAINER_OF(node, struct task, job.link);
}

static inline struct task *task_from_run(const warren_run *run, uint64_t index)
{
    return CONTAINER_OF(run->messages[index], struct task, message);
}

/* Returns a task with a deep copy of `message`, or null. */
struct task *task_from_store(const warren_message *message, uint64_t id);
void task_free(struct task *task);
void tasks_free(struct list *tasks);

/* Returns a run that the task of `jobs[0]` leads, or null if memory runs out. */
warren_run *task_begin_run(struct job *const *jobs, uint32_t count, bool is_batched);
void task_end_run(struct task *leader);

void task_set_reason(struct task *task, const char *reason);
const char *task_get_reason(const struct task *task);
/* Copies the replies of `result` to `task`. Returns false if memory runs out. */
bool task_copy_replies(struct task *task, const warren_result *result);
/* Replaces `destination` with a copy of `bytes`, whose data may be null. Returns false if memory
 * runs out. */
bool task_copy_bytes(warren_bytes *destination, warren_bytes bytes);
