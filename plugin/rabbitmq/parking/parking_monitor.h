/* A thread with its own connection that monitors a non-empty parking queue.
 *
 * It keeps the queue in use, since a policy's `expires` deletes an idle queue with its messages. It
 * also signals to the Queue Manager that the listener holds parked messages, and notifies the
 * listener when the Queue Manager is ready for them.
 */
#pragma once

#include "parking_queue.h"
#include "reconnector.h"

/* `queue_config`, and `depth`, which it updates, must outlive the monitor. With `recreates`, a
 * deleted queue is declared again. Null if resources run out. Only the thread of `owner` calls the
 * functions below. */
struct parking_monitor *parking_monitor_start(struct reconnector *owner,
                                              const struct queue_config *queue_config,
                                              bool recreates, _Atomic uint32_t *depth);
/* `monitor` may be null. */
void parking_monitor_free(struct parking_monitor *monitor);

/* The listener holds, or has just held, messages that a policy removed from the parking queue. */
void parking_monitor_record_held(struct parking_monitor *monitor, usec now);
/* Returns true if the parking queue had a consumer since the last call. While messages are held,
 * that also wakes the owner's poller. */
bool parking_monitor_take_reader(struct parking_monitor *monitor);
