/* Liveness locks: which process owns which stored messages, and which flows are running.
 *
 * An owner id is a random number. The owner is alive while it holds a write lock on the byte at
 * that offset of store.owners. It also holds a shared lock on the byte at its flow's id. The kernel
 * releases the locks when the process ends for any reason. Closing the file, in
 * `process_lock_release` or `process_locks_notify`, raises an inotify event for other processes. */
#pragma once

#include <stdint.h>

#include "host_error.h"

struct process_lock {
    int64_t id; /* the owner id; 0 while the lock is not held */
    int fd;
};

bool process_lock_acquire(struct process_lock *owner, int64_t flow, GError **error);
void process_lock_release(struct process_lock *owner);
bool process_lock_is_owner_alive(const struct process_lock *owner, int64_t owner_id);

/* Returns true if any process runs `flow`, or if that cannot be determined. */
bool process_locks_is_flow_running(int64_t flow);
void process_locks_notify(void);
