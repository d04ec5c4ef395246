/* Assigns exactly one outcome to each message. It does no I/O, takes no lock and reads no clock.
 *
 * A message moves from `waiting` to `in_flight` to `settled`, and back to `waiting`, in its old
 * order, if the channel is lost. It is confirmed only on the broker's ack of its sequence number.
 */
#pragma once

#include "outgoing_message.h"

enum { CONFIRMS_WINDOW = 2048 };

struct confirm_tracker {
    struct list waiting, in_flight, settled; /* the first two are in order of deadline */
    uint32_t in_flight_count;
    uint64_t sequence, last_returned;
};

/* The content of a basic.return. */
struct returned {
    warren_bytes exchange, key, properties, body;
};

void confirm_tracker_init(struct confirm_tracker *confirms);

/* Returns the next message to write, which is then in flight, or null. */
struct outgoing_message *confirm_tracker_take_next(struct confirm_tracker *confirms);
void confirm_tracker_apply_confirm(struct confirm_tracker *confirms, uint64_t sequence,
                                   bool multiple, bool is_ack);
void confirm_tracker_apply_return(struct confirm_tracker *confirms,
                                  const struct returned *returned);
/* Moves the in-flight messages back to `waiting` after the channel has closed. `close_reason` is
 * the broker's reply text if one of them may have caused that, and otherwise null. */
void confirm_tracker_interrupt(struct confirm_tracker *confirms, const char *close_reason);
/* Settles, as refused, a message from confirm_tracker_take_next that was not written. */
void confirm_tracker_refuse(struct confirm_tracker *confirms, struct outgoing_message *message,
                            const char *reason);

/* Settles messages whose deadline has passed, as not sent or uncertain. Returns the next one. */
usec confirm_tracker_expire(struct confirm_tracker *confirms, usec now, const char *reason);
