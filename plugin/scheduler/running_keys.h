/* The deduplication keys of the tasks that are running, with the duplicates that wait for each. */
#pragma once

#include "task.h"

/* Each bucket has an owner before the duplicates that wait for it. */
struct running_keys {
    struct list buckets[1024];
};

void running_keys_init(struct running_keys *keys);
/* Adds `task`, which has a key. Returns true if it owns that key, and false if it must wait. */
bool running_keys_add(struct running_keys *keys, struct task *task);
/* Does nothing unless `owner` was added. Moves its duplicates to `duplicates`, by `key_link`. */
void running_keys_remove(struct running_keys *keys, struct task *owner, struct list *duplicates);
