/* A hash table with a FIFO queue of unfinished jobs for each key. It allocates nothing: the first
 * job of a key is the table entry. Keys are hashes, so two values may share a queue, which only
 * reduces their parallelism. */
#pragma once

#include "job.h"

struct key_queues {
    struct job *buckets[4096];
};

void key_queues_append(struct key_queues *key_queues, struct job *job);
/* Returns the job that has become the first of that key, or null. */
struct job *key_queues_remove(struct key_queues *key_queues, struct job *job);
/* The next job of the same key, or null. */
struct job *key_queues_get_next(const struct job *job);

static inline bool key_queues_is_blocked(const struct job *job)
{
    return job->key_link.next && !job->is_first;
}
