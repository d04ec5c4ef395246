#include "publish_batch.h"

#include "memory.h"
#include "result_json.h"

static_assert(MAX_OUTPUT_COUNT <= 32, "an output_mask has 32 bits");

static uint32_t get_full_mask(const struct flow_config *config)
{
    return (uint32_t)((UINT64_C(1) << config->output_count) - 1);
}

void publish_batch_free(struct publish_batch *batch)
{
    arena_release(&batch->arena);
    g_free(batch);
}

/* ---- Building ---- */

static struct publish_batch *create_batch(const struct flow_config *config, warren_run *run,
                                          size_t max_entry_count)
{
    struct publish_batch *batch = g_new(struct publish_batch, 1);
    *batch = (struct publish_batch){
        .link = {.data = batch}, .config = config, .run = run, .batch_result = DONE_RESULT};
    batch->results = arena_alloc(&batch->arena, run->count, sizeof *batch->results);
    batch->entries = arena_alloc(&batch->arena, max_entry_count, sizeof *batch->entries);
    if (batch->arena.failed) {
        publish_batch_free(batch);
        return nullptr;
    }
    for (uint64_t i = 0; i < run->count; i++)
        batch->results[i] = DONE_RESULT;
    return batch;
}

/* `index` is that of its origin in the run. */
static void add_entry(struct publish_batch *batch, uint64_t index, struct result_message message)
{
    bool has_origin = message.kind != RESULT_OF_BATCH;
    batch->entries[batch->entry_count++] =
        (struct batch_entry){.result_message = message,
                             .origin = has_origin ? batch->run->messages[index] : nullptr,
                             .result = has_origin ? &batch->results[index] : &batch->batch_result};
    batch->publish_count += (size_t)__builtin_popcount(message.output_mask);
}

/* Returns `batch`; or frees it and returns null if any of its allocations has failed. */
static struct publish_batch *create_publishes(struct publish_batch *batch)
{
    batch->publishes = arena_alloc(&batch->arena, batch->publish_count, sizeof *batch->publishes);
    if (batch->arena.failed) {
        publish_batch_free(batch);
        return nullptr;
    }
    for (size_t i = 0; i < batch->entry_count; i++)
        for (uint32_t mask = batch->entries[i].result_message.output_mask; mask; mask &= mask - 1)
            batch->publishes[batch->pending_count++] =
                (struct publish){.batch = batch,
                                 .entry = &batch->entries[i],
                                 .output_index = (uint32_t)__builtin_ctz(mask)};
    return batch;
}

struct publish_batch *publish_batch_from_run(const struct flow_config *config, warren_run *run)
{
    struct publish_batch *batch = create_batch(config, run, run->count);
    if (!batch)
        return nullptr;
    struct result_message forwarded = {.kind = RESULT_FORWARDED,
                                       .output_mask = get_full_mask(config)};
    for (uint64_t i = 0; i < run->count; i++)
        add_entry(batch, i, forwarded);
    return create_publishes(batch);
}

/* Only the messages of a whole batch are retried together, so any other memo is of one message. */
struct publish_batch *publish_batch_from_memo(const struct flow_config *config, warren_run *run)
{
    struct publish_batch *batch = create_batch(config, run, memo_count_messages(run->memo));
    if (!batch)
        return nullptr;
    for (warren_bytes memo = run->memo; memo.size;)
        add_entry(batch, 0, memo_take_message(&memo, &batch->arena));
    return create_publishes(batch);
}

/* `message` is in the batch's arena, and loses its OUTPUT_PROPERTY. */
static void add_message(struct publish_batch *batch, uint64_t index, enum result_kind kind,
                        warren_message message)
{
    uint32_t output_mask = get_full_mask(batch->config);
    const warren_value *name =
        message.properties.count
            ? fields_find(message.properties, bytes_from_string(OUTPUT_PROPERTY))
            : nullptr;
    if (name) {
        char buffer[SCALAR_TEXT_SIZE];
        int output_index = flow_config_find_output(batch->config, value_to_text(name, buffer));
        g_assert(output_index >= 0); /* result_json.c has checked it */
        output_mask = UINT32_C(1) << output_index;
        kind = kind == RESULT_REPLY ? RESULT_ADDRESSED : kind;
        *CONTAINER_OF(name, warren_field, value) =
            message.properties.items[--message.properties.count];
    }
    add_entry(
        batch, index,
        (struct result_message){.message = message, .kind = kind, .output_mask = output_mask});
}

/* Removes the next non-empty line from `remaining` and returns it; `data` is null if there is
 * none. */
static warren_bytes take_next_line(warren_bytes *remaining)
{
    while (remaining->size) {
        const char *newline = memchr(remaining->data, '\n', remaining->size);
        warren_bytes line = {.data = remaining->data,
                             .size =
                                 newline ? (uint64_t)(newline - remaining->data) : remaining->size};
        uint64_t consumed_size = line.size + (newline != nullptr);
        *remaining = (warren_bytes){.data = remaining->data + consumed_size,
                                    .size = remaining->size - consumed_size};
        if (line.size)
            return line;
    }
    return (warren_bytes){};
}

/* Returns an upper bound. */
static size_t count_entries(const warren_run *run, const warren_result *result)
{
    size_t count = 1 + result->message_count;
    for (uint64_t i = 0; result->each && i < run->count; i++)
        count += 1 + result->each[i].message_count;
    for (warren_bytes lines = result->reply; run->batched && take_next_line(&lines).data;)
        count++;
    return count;
}

static void add_message_result(struct publish_batch *batch, uint64_t index,
                               const warren_result *result)
{
    batch->results[index] = *result;
    if (result->verdict != WARREN_DONE)
        return;
    for (uint64_t i = 0; i < result->message_count; i++)
        add_message(batch, index, RESULT_REPLY, result->messages[i]);
    if (!result->message_count && result->reply.size)
        add_message(batch, index, RESULT_REPLY, (warren_message){.body = result->reply});
}

struct publish_batch *publish_batch_from_result(const struct flow_config *config, warren_run *run,
                                                const warren_result *result)
{
    struct publish_batch *batch = create_batch(config, run, count_entries(run, result));
    if (!batch)
        return nullptr;
    const warren_result *copy = copy_result(&batch->arena, run, result);
    for (uint64_t i = 0; copy && i < run->count && (copy->each || !run->batched); i++)
        add_message_result(batch, i, copy->each ? &copy->each[i] : copy);
    if (copy && run->batched) {
        for (uint64_t i = 0; i < copy->message_count; i++)
            add_message(batch, 0, RESULT_OF_BATCH, copy->messages[i]);
        for (warren_bytes lines = copy->reply, line; (line = take_next_line(&lines)).data;)
            add_message(batch, 0, RESULT_OF_BATCH, (warren_message){.body = line});
    }
    return create_publishes(batch);
}

/* ---- Verdicts ---- */

/* A message is parked as invalid only once its other publishes have had their attempts. */
static int get_precedence(const warren_result *result)
{
    return result->verdict == WARREN_DONE      ? 0
           : result->verdict == WARREN_INVALID ? 1
           : result->verdict == WARREN_LATER   ? 2
                                               : 3;
}

void publish_settle(struct publish *publish, const warren_result *failure)
{
    struct batch_entry *entry = publish->entry;
    publish->is_settled = true;
    publish->batch->pending_count--;
    if (!failure) {
        entry->result_message.output_mask &= ~(UINT32_C(1) << publish->output_index);
        return;
    }
    uint64_t retry_after = MAX(entry->result->retry_after, failure->retry_after);
    if (get_precedence(failure) > get_precedence(entry->result))
        *entry->result = *failure;
    entry->result->retry_after = retry_after;
}

/* `entries` are all those of `result`, which has failed. If there is no memory for the memo, the
 * next attempt only repeats more work. */
static void set_memo(struct publish_batch *batch, const struct batch_entry *entries, size_t count,
                     warren_result *result)
{
    const struct result_message *first = &entries->result_message;
    /* Without a memo, it can be retried in a batch. */
    if (first->kind == RESULT_FORWARDED && first->output_mask == get_full_mask(batch->config))
        return;
    g_autoptr(GString) memo = g_string_new(nullptr);
    for (size_t i = 0; i < count; i++) {
        const struct result_message *message = &entries[i].result_message;
        if ((message->output_mask || message->kind == RESULT_REPLY) && !memo_append(memo, message))
            return;
    }
    char *copy = arena_copy(&batch->arena, memo->str, memo->len);
    result->memo = (warren_bytes){.data = copy, .size = copy ? memo->len : 0};
}

/* `entries` are all those of `result`, which is done. */
static void set_replies(struct publish_batch *batch, const struct batch_entry *entries,
                        size_t count, warren_result *result)
{
    const warren_message *first = &entries->result_message.message;
    if (count == 1 && entries->result_message.kind == RESULT_REPLY && first->body.size &&
        !first->properties.count && !first->headers.count) {
        result->reply = first->body;
        result->message_count = 0;
        return;
    }
    warren_message *replies = arena_alloc(&batch->arena, count, sizeof *replies);
    *result = replies ? DONE_RESULT : OUT_OF_MEMORY_RESULT;
    result->reply = bytes_from_string("");
    result->messages = replies;
    for (size_t i = 0; replies && i < count; i++)
        if (entries[i].result_message.kind == RESULT_REPLY)
            replies[result->message_count++] = entries[i].result_message.message;
}

/* Applies a failed `batch_result` to every message that is done. Returns true if those were all of
 * them, so that the batch can be retried as a whole. */
static bool fail_done_messages(struct publish_batch *batch)
{
    bool were_all_done = true;
    for (uint64_t i = 0; i < batch->run->count; i++) {
        were_all_done &= batch->results[i].verdict == WARREN_DONE;
        if (batch->results[i].verdict == WARREN_DONE) {
            batch->results[i] = batch->batch_result;
            batch->results[i].memo = (warren_bytes){};
        }
    }
    return were_all_done;
}

void publish_batch_finish_run(struct publish_batch *batch)
{
    for (size_t start = 0, end = 0; start < batch->entry_count; start = end) {
        const struct batch_entry *first = &batch->entries[start];
        while (end < batch->entry_count && batch->entries[end].result == first->result)
            end++;
        if (first->result->verdict != WARREN_DONE)
            set_memo(batch, first, end - start, first->result);
        else if (first->origin && first->result_message.kind != RESULT_FORWARDED)
            set_replies(batch, first, end - start, first->result);
    }
    warren_result run_result = {.size = sizeof run_result, .each = batch->results};
    if (batch->batch_result.verdict != WARREN_DONE && fail_done_messages(batch))
        run_result = batch->batch_result;
    const struct connector_instance *input = batch->config->input;
    input->plugin->finish(input->connector, batch->run, &run_result);
}
