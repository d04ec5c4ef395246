#include "copy_publisher.h"

#include <stdio.h>

#include "parked_format.h"

void copy_publisher_init(struct copy_publisher *copies, struct reconnector *reconnector,
                         const char *purpose, const struct queue_config *queue)
{
    *copies =
        (struct copy_publisher){.reconnector = reconnector, .purpose = purpose, .queue = queue};
    list_init(&copies->pending);
    list_init(&copies->outcomes);
}

void copy_publisher_release(struct copy_publisher *copies)
{
    publisher_discard(copies->publisher);
    outgoing_messages_free(&copies->outcomes);
    tasks_free(&copies->pending);
    buffer_release(&copies->scratch);
}

bool copy_publisher_start(struct copy_publisher *copies)
{
    if (!copies->publisher)
        copies->publisher =
            publisher_start_helper(copies->reconnector, copies->purpose, copies->queue);
    return copies->publisher != nullptr;
}

bool copy_publisher_submit(struct copy_publisher *copies, struct delivery *delivery,
                           enum copy_purpose purpose, const char *queue, struct error *error)
{
    if (!copy_publisher_start(copies))
        return error_set_no_memory(error);
    delivery->copy_purpose = purpose;
    struct outgoing_message *publish = parked_format_encode(
        delivery, queue, &copies->reconnector->connection, &copies->scratch, error);
    if (!publish)
        return false;
    publish->token = (uintptr_t)delivery;
    list_append(&copies->pending, &delivery->task.job.link);
    copies->pending_count++;
    publisher_submit(copies->publisher, publish);
    return true;
}

bool copy_publisher_take_result(struct copy_publisher *copies, struct copy_result *result)
{
    if (copies->pending_count && list_is_empty(&copies->outcomes))
        publisher_collect(copies->publisher, &copies->outcomes);
    struct list *node = list_pop(&copies->outcomes);
    if (!node)
        return false;
    struct outgoing_message *publish = outgoing_message_from_link(node);
    result->delivery = (struct delivery *)(uintptr_t)publish->token;
    result->outcome = publish->outcome;
    snprintf(result->reason, sizeof result->reason, "%s", outgoing_message_get_reason(publish));
    list_remove(&result->delivery->task.job.link);
    copies->pending_count--;
    outgoing_message_free(publish);
    return true;
}
