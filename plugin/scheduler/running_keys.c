#include "running_keys.h"

#include "value.h"

void running_keys_init(struct running_keys *keys)
{
    for (size_t i = 0; i < LENGTH(keys->buckets); i++)
        list_init(&keys->buckets[i]);
}

static struct list *get_bucket(struct running_keys *keys, const struct task *task)
{
    return &keys->buckets[bytes_hash(HASH_SEED, task->deduplication_key) % LENGTH(keys->buckets)];
}

static bool has_same_key(struct list *node, const struct task *task)
{
    return bytes_equal(CONTAINER_OF(node, struct task, key_link)->deduplication_key,
                       task->deduplication_key);
}

bool running_keys_add(struct running_keys *keys, struct task *task)
{
    struct list *bucket = get_bucket(keys, task), *node = bucket->next;
    while (node != bucket && !has_same_key(node, task))
        node = node->next;
    list_init(&task->key_link);
    list_append(bucket, &task->key_link);
    return node == bucket;
}

void running_keys_remove(struct running_keys *keys, struct task *owner, struct list *duplicates)
{
    if (!owner->key_link.next)
        return;
    list_remove(&owner->key_link);
    owner->key_link.next = nullptr;
    list_for_each (node, get_bucket(keys, owner))
        if (has_same_key(node, owner)) {
            list_remove(node);
            list_append(duplicates, node);
        }
}
