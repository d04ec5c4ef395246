/* Gives dead-lettering to a parking queue that version 0.1.0 declared without it.
 *
 * A queue's arguments cannot change. So its messages move to PARKING.upgrade, it is deleted and
 * declared again, and they move back. Each is acknowledged only after its copy is confirmed, and
 * the next upgrade completes an interrupted one. Nothing may be parked between the last count and
 * the delete, so the upgrade is left for later while the source has a consumer.
 */
#pragma once

#include "parking_queue.h"
#include "reconnector.h"

/* Call it on `reconnector->connection` before consuming. `parking` is what was found of the parking
 * queue, and is updated. An upgrade that is not possible is logged; only a lost connection is a
 * failure.
 */
bool parking_upgrade(struct reconnector *reconnector, struct queue_info *parking,
                     struct error *error);

/* Waits for an upgrade that is under way, and fails if one was interrupted: some parked messages
 * are then not in the parking queue. */
bool parking_upgrade_check_complete(struct connection *connection, const struct config *config,
                                    usec deadline, struct error *error);
