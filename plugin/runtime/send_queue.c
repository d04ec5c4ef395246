#include "send_queue.h"

void send_queue_init(struct send_queue *queue, const struct send_queue_config *config)
{
    *queue =
        (struct send_queue){.config = *config, .needs_wakeup = true, .stop_deadline = NOT_STOPPING};
    pthread_mutex_init(&queue->lock, nullptr);
    list_init(&queue->staged);
    list_init(&queue->submitted);
    list_init(&queue->settled);
}

void send_queue_destroy(struct send_queue *queue)
{
    ASSERT(send_queue_is_empty(queue));
    pthread_mutex_destroy(&queue->lock);
}

void send_queue_stop(struct send_queue *queue, usec deadline)
{
    pthread_mutex_lock(&queue->lock);
    if (queue->stop_deadline == NOT_STOPPING || deadline < queue->stop_deadline)
        queue->stop_deadline = deadline;
    list_splice(&queue->submitted, &queue->staged);
    pthread_mutex_unlock(&queue->lock);
    notifier_signal(queue->config.io_thread);
}

/* ---- The owner thread ---- */

bool send_queue_is_full(const struct send_queue *queue)
{
    return queue->item_count >= queue->config.max_items ||
           queue->byte_count >= queue->config.max_bytes;
}

bool send_queue_is_empty(const struct send_queue *queue)
{
    return queue->item_count == 0;
}

bool send_queue_submit(struct send_queue *queue, struct list *item)
{
    const struct send_queue_config *config = &queue->config;
    size_t size = config->get_item_size(item);

    pthread_mutex_lock(&queue->lock);
    bool is_stopped = queue->stop_deadline != NOT_STOPPING;
    bool needs_wakeup = queue->needs_wakeup;
    if (!is_stopped)
        list_append(config->is_batching ? &queue->staged : &queue->submitted, item);
    pthread_mutex_unlock(&queue->lock);
    if (is_stopped)
        return false;

    queue->item_count++;
    queue->byte_count += size;
    if (config->is_batching)
        notifier_signal(config->owner); /* the owner flushes when it is next woken */
    else if (needs_wakeup)
        notifier_signal(config->io_thread);
    return true;
}

void send_queue_submit_settled(struct send_queue *queue, struct list *item)
{
    queue->item_count++;
    queue->byte_count += queue->config.get_item_size(item);
    pthread_mutex_lock(&queue->lock);
    list_append(&queue->settled, item);
    pthread_mutex_unlock(&queue->lock);
    notifier_signal(queue->config.owner);
}

void send_queue_flush(struct send_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool needs_wakeup = queue->needs_wakeup && !list_is_empty(&queue->staged);
    list_splice(&queue->submitted, &queue->staged);
    pthread_mutex_unlock(&queue->lock);
    if (needs_wakeup)
        notifier_signal(queue->config.io_thread);
}

void send_queue_collect(struct send_queue *queue, struct list *items)
{
    struct list collected;
    list_init(&collected);
    pthread_mutex_lock(&queue->lock);
    list_splice(&collected, &queue->settled);
    pthread_mutex_unlock(&queue->lock);
    list_for_each (item, &collected) {
        queue->item_count--;
        queue->byte_count -= queue->config.get_item_size(item);
    }
    list_splice(items, &collected);
}

/* ---- The I/O thread ---- */

usec send_queue_take(struct send_queue *queue, struct list *items)
{
    pthread_mutex_lock(&queue->lock);
    list_splice(items, &queue->submitted);
    usec stop_deadline = queue->stop_deadline;
    pthread_mutex_unlock(&queue->lock);
    return stop_deadline;
}

bool send_queue_settle(struct send_queue *queue, struct list *items, bool needs_wakeup)
{
    bool has_settled = !list_is_empty(items);
    pthread_mutex_lock(&queue->lock);
    list_splice(&queue->settled, items);
    queue->needs_wakeup = needs_wakeup;
    bool has_submitted = !list_is_empty(&queue->submitted);
    pthread_mutex_unlock(&queue->lock);
    if (has_settled)
        notifier_signal(queue->config.owner);
    return has_submitted;
}
