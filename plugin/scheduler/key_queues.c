#include "key_queues.h"

/* Returns the pointer that refers to the first job of `key`, or the null pointer that ends its
 * bucket. */
static struct job **find_bucket_slot(struct key_queues *key_queues, uint64_t key)
{
    struct job **slot = &key_queues->buckets[(key >> 32 ^ key >> 1) % LENGTH(key_queues->buckets)];
    while (*slot && (*slot)->key != key)
        slot = &(*slot)->next_in_bucket;
    return slot;
}

void key_queues_append(struct key_queues *key_queues, struct job *job)
{
    struct job **first = find_bucket_slot(key_queues, job->key);
    job->is_first = !*first;
    job->next_in_bucket = nullptr;
    list_init(&job->key_link);
    if (*first)
        list_append(&(*first)->key_link, &job->key_link);
    else
        *first = job;
}

struct job *key_queues_get_next(const struct job *job)
{
    struct job *next =
        job->key_link.next ? CONTAINER_OF(job->key_link.next, struct job, key_link) : nullptr;
    return next && !next->is_first ? next : nullptr;
}

struct job *key_queues_remove(struct key_queues *key_queues, struct job *job)
{
    if (!job->key_link.next)
        return nullptr;
    struct job *next_job = job->is_first ? key_queues_get_next(job) : nullptr;
    if (next_job) {
        next_job->is_first = true;
        next_job->next_in_bucket = job->next_in_bucket;
    }
    if (job->is_first)
        *find_bucket_slot(key_queues, job->key) = next_job ? next_job : job->next_in_bucket;
    list_remove(&job->key_link);
    job->key_link.next = nullptr;
    job->is_first = false;
    return next_job;
}
