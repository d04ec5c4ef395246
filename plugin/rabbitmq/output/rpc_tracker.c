#include "rpc_tracker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "parse.h"
#include "value.h"

enum { NONCE_DIGITS = 16 };

struct correlation_id format_correlation_id(uint64_t nonce, uint64_t number)
{
    struct correlation_id id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64 "-%" PRIu64, nonce, number);
    return id;
}

void rpc_tracker_add(struct rpc_tracker *requests, struct outgoing_message *request)
{
    requests->ring[requests->next++ % MAX_PENDING_REQUESTS] = request;
}

void rpc_tracker_take_reply(struct rpc_tracker *requests, struct delivery *reply)
{
    warren_bytes reply_id = fields_get_bytes(reply->task.message.properties, "correlation-id");
    struct correlation_id copy = {};
    snprintf(copy.text, sizeof copy.text, "%.*s", BYTES_ARGUMENTS(reply_id));
    uint64_t number = strtoull(copy.text + NONCE_DIGITS + 1, nullptr, 10);
    bool is_pending =
        number >= requests->first && number < requests->next &&
        bytes_equal_string(reply_id, format_correlation_id(requests->nonce, number).text);
    struct outgoing_message *request =
        is_pending ? requests->ring[number % MAX_PENDING_REQUESTS] : nullptr;
    if (request && !request->reply)
        request->reply = &reply->task;
    else
        delivery_free(reply);
}

void rpc_tracker_interrupt(struct rpc_tracker *requests)
{
    for (uint64_t number = requests->first; number < requests->next; number++) {
        struct outgoing_message *request = requests->ring[number % MAX_PENDING_REQUESTS];
        if (request->outcome == WARREN_CONFIRMED)
            outgoing_message_set_outcome(request, WARREN_NO_REPLY,
                                         "the channel for the reply was lost");
    }
}

usec rpc_tracker_settle(struct rpc_tracker *requests, struct list *settled, usec now)
{
    while (list_pop(settled))
        continue;
    for (; requests->first < requests->next; requests->first++) {
        struct outgoing_message *request = requests->ring[requests->first % MAX_PENDING_REQUESTS];
        if (!list_is_empty(&request->link)) /* the confirm tracker still owns it */
            break;
        if (request->reply) {
            outgoing_message_set_outcome(request, WARREN_REPLIED, "%s", "");
            requests->last_reply = MIN(now, NEVER - requests->timeout);
        } else if (request->outcome == WARREN_CONFIRMED) {
            /* Each reply restarts the timeout: a request may be queued behind earlier ones. */
            usec deadline = MAX(request->deadline, requests->last_reply + requests->timeout);
            if (now < deadline)
                return deadline;
            outgoing_message_set_outcome(request, WARREN_NO_REPLY, "none came within %s",
                                         now == NEVER ? "the time to stop"
                                                      : format_duration(requests->timeout).text);
        }
        list_append(settled, &request->link);
    }
    return NEVER;
}
