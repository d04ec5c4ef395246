#include "caller.h"

#include "abi_names.h"
#include "memory.h"

/* The call for one message. Its address is the token. */
struct call {
    struct call_run *call_run;
};

struct call_run {
    GList link;
    warren_run *run;
    struct arena arena;
    struct call *calls;
    warren_result *results;
    uint64_t sent_count, pending_count;
    bool printed;
};

static void call_run_free(struct call_run *call_run)
{
    arena_release(&call_run->arena);
    g_free(call_run);
}

void caller_release(struct caller *caller)
{
    g_queue_clear(&caller->blocked_runs);
    for (GList *link; (link = g_queue_pop_head_link(&caller->runs));)
        call_run_free(link->data);
}

static void complete_run(struct caller *caller, struct call_run *call_run)
{
    g_queue_unlink(&caller->runs, &call_run->link);
    warren_result result = {.size = sizeof result, .each = call_run->results};
    if (call_run->printed)
        printer_defer_result(caller->printer, call_run->run, &result);
    else
        caller->on_run_ended(caller->context, call_run->run, &result);
    call_run_free(call_run);
}

/* Like a command's stdout, an empty response is no message, and one that is neither published nor a
 * reply is printed. */
static warren_result read_response(struct caller *caller, struct call_run *call_run, uint64_t index,
                                   const warren_message *response)
{
    warren_result result = {
        .size = sizeof result, .verdict = WARREN_DONE, .reply = bytes_from_string("")};
    if (!response || !response->body.size)
        return result;
    if (!caller->config->output_count && !is_reply_expected(call_run->run, index)) {
        call_run->printed = true;
        return printer_append_message(caller->printer, response, caller->printer->json)
                   ? DONE_RESULT
                   : OUT_OF_MEMORY_RESULT;
    }
    warren_message *copy = arena_alloc(&call_run->arena, 1, sizeof *copy);
    result.messages = copy;
    result.message_count = 1;
    return copy && message_copy(&call_run->arena, response, copy) ? result : OUT_OF_MEMORY_RESULT;
}

void caller_apply_outcome(struct caller *caller, const warren_outcome *outcome)
{
    const struct call *call = (const struct call *)(uintptr_t)outcome->token;
    struct call_run *call_run = call->call_run;
    uint64_t index = (uint64_t)(call - call_run->calls);
    call_run->results[index] =
        outcome_is_success(outcome->outcome)
            ? read_response(caller, call_run, index, outcome->reply)
            : outcome_to_result(outcome, arena_copy_string(&call_run->arena, outcome->reason));
    if (--call_run->pending_count == 0)
        complete_run(caller, call_run);
}

/* Returns false if the connector's send queue fills before the last message of the run. */
static bool try_send_run(struct caller *caller, struct call_run *call_run)
{
    const warren_run *run = call_run->run;
    for (; call_run->sent_count < run->count; call_run->sent_count++) {
        uint64_t index = call_run->sent_count;
        call_run->calls[index].call_run = call_run;
        uint32_t status = connector_instance_send(caller->config->call, run->messages[index],
                                                  nullptr, run, &call_run->calls[index]);
        if (status == WARREN_FULL)
            return false;
        if (status == WARREN_OK)
            continue;
        call_run->results[index] = (warren_result){.size = sizeof(warren_result),
                                                   .verdict = WARREN_LATER,
                                                   .reason = "the call is unavailable",
                                                   .flags = WARREN_RESULT_OUTAGE};
        call_run->pending_count--;
    }
    if (!call_run->pending_count)
        complete_run(caller, call_run);
    return true;
}

void caller_continue(struct caller *caller)
{
    while (caller->blocked_runs.length &&
           try_send_run(caller, g_queue_peek_head(&caller->blocked_runs)))
        g_queue_pop_head(&caller->blocked_runs);
    printer_flush(caller->printer);
}

void caller_start(struct caller *caller, warren_run *run)
{
    struct call_run *call_run = g_new(struct call_run, 1);
    *call_run =
        (struct call_run){.link = {.data = call_run}, .run = run, .pending_count = run->count};
    call_run->calls = arena_alloc(&call_run->arena, run->count, sizeof *call_run->calls);
    call_run->results = arena_alloc(&call_run->arena, run->count, sizeof *call_run->results);
    if (call_run->arena.failed) {
        caller->on_run_ended(caller->context, run, &OUT_OF_MEMORY_RESULT);
        call_run_free(call_run);
        return;
    }
    g_queue_push_tail_link(&caller->runs, &call_run->link);
    if (caller->blocked_runs.length || !try_send_run(caller, call_run))
        g_queue_push_tail(&caller->blocked_runs, call_run);
}
