/* Keeps an input's messages clear of a quorum queue's delivery limit, which AMQP cannot see.
 *
 * It publishes a copy of a redelivered message to the end of its queue, where the broker's count
 * starts again; the original is acknowledged once that is confirmed. The copy carries a count of
 * our own, so that a message which keeps crashing its host is still parked. Used by the input's I/O
 * thread alone.
 */
#pragma once

#include "copy_publisher.h"

struct refresher {
    struct copy_publisher copies;
    usec suspended_until; /* after the broker was unavailable, or the user may not publish */
    bool has_logged;
};

void refresher_init(struct refresher *refresher, struct reconnector *reconnector);
/* Frees the deliveries whose copy is pending. */
void refresher_release(struct refresher *refresher);

/* Whether the settings allow it. A copy would break a required order. */
bool refresher_is_enabled(const struct refresher *refresher);
/* Takes the delivery, unless a refresh is not possible now. */
bool refresher_begin(struct refresher *refresher, struct delivery *delivery, usec now);
/* Returns the next delivery whose copy has an outcome, or null. */
struct delivery *refresher_take_result(struct refresher *refresher, uint32_t *outcome, usec now);
