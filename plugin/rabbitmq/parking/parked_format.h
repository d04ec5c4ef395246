/* The forms in which a message is parked, restored and refreshed. docs/failures.md is their
 * reference.
 *
 * Each form carries the first exchange, key and encoded properties in one header, so the message
 * comes back byte for byte. Around that header stands a copy of the properties for other readers,
 * less all that the broker would act on: expiration, user-id, CC, BCC and x-death.
 */
#pragma once

#include "connection.h"
#include "outgoing_message.h"

struct failure_info {
    const char *id, *reason;
    uint32_t attempts;
    uint64_t failed_at;
    uint32_t microseconds; /* after `failed_at`, to order the failures of one second */
};

/* The form for `delivery->copy_purpose`. `connection` gives the login and the frame size. */
struct outgoing_message *parked_format_encode(const struct delivery *delivery, const char *queue,
                                              const struct connection *connection,
                                              struct buffer *scratch, struct error *error);

/* Turn a decoded delivery back into the message inside it; any other delivery stays as it is.
 * The parked one sets `failure` in any case. Each is false for a version that it does not know. */
bool parked_format_decode_restored(struct delivery *delivery, struct connection *connection);
bool parked_format_decode_parked(struct delivery *delivery, struct connection *connection);

/* If the delivery is a parked message that the broker has dead-lettered from `parking_queue`, the
 * broker's reason, such as "expired"; else its data is null. */
warren_bytes parked_format_get_removal_reason(const struct delivery *delivery,
                                              const char *parking_queue);

/* Sets `failure` from the task's last failure. */
bool parked_format_record_failure(struct delivery *delivery);
