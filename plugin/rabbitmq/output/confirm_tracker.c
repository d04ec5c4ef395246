#include "confirm_tracker.h"

#include "value.h"

void confirm_tracker_init(struct confirm_tracker *confirms)
{
    *confirms = (struct confirm_tracker){};
    list_init(&confirms->waiting);
    list_init(&confirms->in_flight);
    list_init(&confirms->settled);
}

static void settle_message(struct confirm_tracker *confirms, struct outgoing_message *message)
{
    confirms->in_flight_count -= message->sequence != 0;
    list_remove(&message->link);
    list_append(&confirms->settled, &message->link);
}

/* A suspect is published alone, so that another channel error identifies it as the cause. */
struct outgoing_message *confirm_tracker_take_next(struct confirm_tracker *confirms)
{
    if (list_is_empty(&confirms->waiting) || confirms->in_flight_count >= CONFIRMS_WINDOW)
        return nullptr;
    struct outgoing_message *message = outgoing_message_from_link(confirms->waiting.next);
    if (confirms->in_flight_count &&
        (message->is_suspect || outgoing_message_from_link(confirms->in_flight.next)->is_suspect))
        return nullptr;
    list_append(&confirms->in_flight, list_pop(&confirms->waiting));
    confirms->in_flight_count++;
    message->sequence = ++confirms->sequence;
    message->was_written_before = message->written;
    message->written = true;
    return message;
}

void confirm_tracker_refuse(struct confirm_tracker *confirms, struct outgoing_message *message,
                            const char *reason)
{
    confirms->sequence--;
    outgoing_message_set_outcome(message, WARREN_REFUSED, "%s", reason);
    settle_message(confirms, message);
}

void confirm_tracker_apply_confirm(struct confirm_tracker *confirms, uint64_t sequence,
                                   bool multiple, bool is_ack)
{
    list_for_each (node, &confirms->in_flight) {
        struct outgoing_message *message = outgoing_message_from_link(node);
        if (message->sequence > sequence)
            break;
        if (!multiple && message->sequence != sequence)
            continue;
        message->is_nacked = !is_ack;
        if (!is_ack)
            outgoing_message_set_outcome(message, WARREN_REFUSED,
                                         "the broker nacked it: a queue is full, or has failed");
        else if (!message->outcome)
            message->outcome = WARREN_CONFIRMED;
        settle_message(confirms, message);
    }
}

/* ---- basic.return has no sequence number, but returns are ordered and precede their acks ---- */

static bool may_match_return(const struct confirm_tracker *confirms,
                             const struct outgoing_message *message,
                             const struct returned *returned)
{
    return message->sequence > confirms->last_returned &&
           bytes_equal(message->key, returned->key) &&
           bytes_equal(message->exchange, returned->exchange) &&
           bytes_equal(message->body, returned->body);
}

static void mark_returned(struct confirm_tracker *confirms, struct outgoing_message *message)
{
    confirms->last_returned = message->sequence;
    if (message->exchange.size)
        outgoing_message_set_outcome(
            message, WARREN_UNROUTABLE,
            "no queue is bound to the exchange \"%.*s\" for the key \"%.*s\"",
            BYTES_ARGUMENTS(message->exchange), BYTES_ARGUMENTS(message->key));
    else
        outgoing_message_set_outcome(message, WARREN_UNROUTABLE, "there is no queue \"%.*s\"",
                                     BYTES_ARGUMENTS(message->key));
}

void confirm_tracker_apply_return(struct confirm_tracker *confirms, const struct returned *returned)
{
    struct outgoing_message *candidate = nullptr;
    uint32_t candidate_count = 0;
    list_for_each (node, &confirms->in_flight) {
        struct outgoing_message *message = outgoing_message_from_link(node);
        if (!may_match_return(confirms, message, returned))
            continue;
        warren_bytes properties = {.data = message->header.data + CONTENT_PREAMBLE,
                                   .size = message->header.size - CONTENT_PREAMBLE};
        candidate = message;
        candidate_count++;
        if (bytes_equal(properties, returned->properties)) {
            candidate_count = 1;
            break;
        }
    }
    if (candidate_count == 1) {
        mark_returned(confirms, candidate);
        return;
    }
    /* The broker has rewritten the headers. A wrong match would confirm the unroutable message. */
    list_for_each (node, &confirms->in_flight)
        if (may_match_return(confirms, outgoing_message_from_link(node), returned))
            outgoing_message_set_outcome(
                outgoing_message_from_link(node), WARREN_UNCERTAIN,
                "one of several messages with this key and body was unroutable");
}

/* ---- Channel loss and timeouts ---- */

void confirm_tracker_interrupt(struct confirm_tracker *confirms, const char *close_reason)
{
    list_for_each (node, &confirms->in_flight) {
        struct outgoing_message *message = outgoing_message_from_link(node);
        if (close_reason && message->is_suspect) {
            outgoing_message_set_outcome(message, WARREN_REFUSED, "%s", close_reason);
            settle_message(confirms, message);
            continue;
        }
        if (message->outcome)
            outgoing_message_set_outcome(message, 0, "%s", "");
        message->is_suspect |= close_reason != nullptr;
        message->sequence = 0;
    }
    list_splice(&confirms->in_flight, &confirms->waiting);
    list_splice(&confirms->waiting, &confirms->in_flight);
    confirms->in_flight_count = 0;
    confirms->sequence = confirms->last_returned = 0;
}

static usec expire_messages(struct confirm_tracker *confirms, struct list *messages, usec now,
                            const char *reason)
{
    list_for_each (node, messages) {
        struct outgoing_message *message = outgoing_message_from_link(node);
        if (message->deadline > now)
            return message->deadline;
        if (!message->outcome)
            outgoing_message_set_outcome(
                message, message->written ? WARREN_UNCERTAIN : WARREN_NOT_SENT, "%s", reason);
        settle_message(confirms, message);
    }
    return NEVER;
}

usec confirm_tracker_expire(struct confirm_tracker *confirms, usec now, const char *reason)
{
    usec written = expire_messages(confirms, &confirms->in_flight, now, reason);
    usec waiting = expire_messages(confirms, &confirms->waiting, now, reason);
    return MIN(written, waiting);
}
