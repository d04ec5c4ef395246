#include "result_message.h"

#include "memory.h"
#include "message_json.h"

/* In a memo, it is followed by the message's JSON head, if it needs one, and by its body. */
struct memo_record {
    uint64_t head_size, body_size;
    uint32_t output_mask, kind;
};

bool memo_append(GString *memo, const struct result_message *result_message)
{
    const warren_message *message = &result_message->message;
    g_autoptr(GString) head = g_string_new(nullptr);
    if (message->properties.count || message->headers.count) {
        json_auto_t *json = message_head_to_json(message);
        append_json(head, json, false);
    }
    struct memo_record record = {.head_size = head->len,
                                 .body_size = message->body.size,
                                 .output_mask = result_message->output_mask,
                                 .kind = result_message->kind};
    if (!try_reserve(memo, sizeof record + record.head_size + record.body_size))
        return false;
    g_string_append_len(memo, (const char *)&record, sizeof record);
    g_string_append_len(memo, head->str, (gssize)head->len);
    g_string_append_len(memo, message->body.data, (gssize)message->body.size);
    return true;
}

static warren_bytes take_bytes(warren_bytes *memo, uint64_t size)
{
    warren_bytes taken = {.data = memo->data, .size = size};
    *memo = (warren_bytes){.data = memo->data + size, .size = memo->size - size};
    return taken;
}

static struct memo_record take_record(warren_bytes *memo)
{
    struct memo_record record;
    memcpy(&record, take_bytes(memo, sizeof record).data, sizeof record);
    return record;
}

size_t memo_count_messages(warren_bytes memo)
{
    size_t count = 0;
    for (; memo.size; count++) {
        struct memo_record record = take_record(&memo);
        take_bytes(&memo, record.head_size + record.body_size);
    }
    return count;
}

struct result_message memo_take_message(warren_bytes *memo, struct arena *arena)
{
    struct memo_record record = take_record(memo);
    struct result_message taken = {.kind = (enum result_kind)record.kind,
                                   .output_mask = record.output_mask};
    warren_bytes head = take_bytes(memo, record.head_size);
    if (head.size) {
        json_auto_t *json = json_loadb(head.data, head.size, JSON_READ_FLAGS, nullptr);
        arena->failed |= !message_from_json(json, arena, &taken.message, nullptr);
    }
    taken.message.body = take_bytes(memo, record.body_size);
    return taken;
}
