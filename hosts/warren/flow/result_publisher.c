#include "result_publisher.h"

#include "abi_names.h"
#include "memory.h"
#include "process.h"

void result_publisher_release(struct result_publisher *publisher)
{
    g_queue_clear(&publisher->blocked_batches);
    for (GList *link; (link = g_queue_pop_head_link(&publisher->batches));)
        publish_batch_free(link->data);
}

static struct connector_instance *get_output(const struct publish *publish)
{
    return publish->batch->config->outputs[publish->output_index];
}

/* ---- Completion ---- */

static void finish_batch(struct result_publisher *publisher, struct publish_batch *batch)
{
    publish_batch_finish_run(batch);
    g_queue_unlink(&publisher->batches, &batch->link);
    publish_batch_free(batch);
}

static void fail_publish(struct result_publisher *publisher, struct publish *publish,
                         warren_result failure)
{
    publisher->is_probing[publish->output_index] |= failure.verdict == WARREN_LATER;
    publish_settle(publish, &failure);
}

static void fail_as_unavailable(struct result_publisher *publisher, struct publish *publish)
{
    const char *reason =
        arena_format(&publish->batch->arena, "the %s is unavailable", get_output(publish)->label);
    fail_publish(publisher, publish,
                 (warren_result){.size = sizeof(warren_result),
                                 .verdict = WARREN_LATER,
                                 .reason = reason,
                                 .flags = WARREN_RESULT_OUTAGE});
}

void result_publisher_apply_outcome(struct result_publisher *publisher,
                                    const warren_outcome *outcome)
{
    struct publish *publish = (struct publish *)(uintptr_t)outcome->token;
    struct publish_batch *batch = publish->batch;
    if (outcome_is_success(outcome->outcome)) {
        publisher->is_probing[publish->output_index] = false;
        publish_settle(publish, nullptr);
    } else {
        const char *reason = arena_format(&batch->arena, "%s %s: %s", get_output(publish)->label,
                                          outcome_to_string(outcome->outcome), outcome->reason);
        fail_publish(publisher, publish, outcome_to_result(outcome, reason));
    }
    /* A batch with publishes left to visit is in `blocked_batches`, and is finished from there. */
    if (!batch->pending_count && batch->sent_count == batch->publish_count)
        finish_batch(publisher, batch);
}

/* ---- Sending ---- */

/* Appends the property `name` of `origin`, if it has one and `*count` `properties` have none. */
static void inherit_property(const warren_message *origin, const char *name,
                             warren_field *properties, uint64_t *count)
{
    const warren_value *value = fields_find(origin->properties, bytes_from_string(name));
    if (value && !fields_find((warren_fields){.items = properties, .count = *count},
                              bytes_from_string(name)))
        properties[(*count)++] = make_field(name, *value);
}

static uint32_t send_publish(struct publish *publish)
{
    struct connector_instance *output = get_output(publish);
    const warren_run *run = publish->batch->run;
    const warren_message *origin = publish->entry->origin;
    if (publish->entry->result_message.kind == RESULT_FORWARDED)
        return connector_instance_send(output, origin, origin, run, publish);

    warren_message message = publish->entry->result_message.message;
    /* The descriptors bound the number of properties. */
    warren_field *properties = g_newa(warren_field, message.properties.count + 2);
    for (uint64_t i = 0; i < message.properties.count; i++)
        properties[i] = message.properties.items[i];
    message.properties.items = properties;
    if (origin) {
        inherit_property(origin, "correlation-id", properties, &message.properties.count);
        /* The requester still waits for a reply, which a later stage must send. */
        if (are_replies_disabled(run) &&
            !fields_find(output->config.settings, bytes_from_string("reply-to")))
            inherit_property(origin, "reply-to", properties, &message.properties.count);
    }
    return connector_instance_send(output, &message, origin, run, publish);
}

/* Sends the remaining publishes of `batch`. Returns false if an output's send queue fills first. */
static bool try_send_batch(struct result_publisher *publisher, struct publish_batch *batch)
{
    for (; batch->sent_count < batch->publish_count; batch->sent_count++) {
        struct publish *publish = &batch->publishes[batch->sent_count];
        uint32_t status = publish->is_settled ? WARREN_OK : send_publish(publish);
        if (status == WARREN_FULL)
            return false;
        if (status != WARREN_OK)
            fail_as_unavailable(publisher, publish);
    }
    const struct connector_instance *input = publisher->config->input;
    if (!batch->pending_count)
        finish_batch(publisher, batch);
    else
        input->plugin->finish(
            input->connector, batch->run,
            &(warren_result){.size = sizeof(warren_result), .verdict = WARREN_HANDED_ON});
    return true;
}

void result_publisher_retry_blocked(struct result_publisher *publisher)
{
    while (publisher->blocked_batches.length &&
           try_send_batch(publisher, g_queue_peek_head(&publisher->blocked_batches)))
        g_queue_pop_head(&publisher->blocked_batches);
}

/* In an outage the first run fails immediately, which pauses the input. The probe run then waits in
 * the output's queue, so that it is sent as soon as the output reconnects. */
static void fail_unavailable_publishes(struct result_publisher *publisher,
                                       struct publish_batch *batch)
{
    for (size_t index = 0; index < publisher->config->output_count; index++) {
        if (!is_output_unavailable(publisher->config->outputs[index]) ||
            publisher->is_probing[index])
            continue;
        for (size_t i = 0; i < batch->publish_count; i++)
            if (batch->publishes[i].output_index == index)
                fail_as_unavailable(publisher, &batch->publishes[i]);
    }
}

void result_publisher_submit(struct result_publisher *publisher, warren_run *run,
                             struct publish_batch *batch)
{
    const struct connector_instance *input = publisher->config->input;
    if (!batch) {
        warren_result result = OUT_OF_MEMORY_RESULT;
        result.memo = run->memo;
        input->plugin->finish(input->connector, run, &result);
        return;
    }
    g_queue_push_tail_link(&publisher->batches, &batch->link);
    fail_unavailable_publishes(publisher, batch);
    if ((publisher->blocked_batches.length && batch->pending_count) ||
        !try_send_batch(publisher, batch))
        g_queue_push_tail(&publisher->blocked_batches, batch);
}
