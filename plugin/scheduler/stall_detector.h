/* Decides when an input is stalled: work is waiting, and nothing has finished for STALL_TIMEOUT,
 * because messages that cannot finish block it. It does no I/O and reads no clock. */
#pragma once

#include "clock.h"

constexpr usec STALL_TIMEOUT = 10 * SECOND;

struct stall_observation {
    uint64_t progress;  /* a counter of finished messages */
    bool is_saturated;  /* messages wait behind those held, or no more can be fetched */
    bool is_obstructed; /* nothing runs, and all that is held waits for a retry or a confirm */
};

/* Zeroed, it has seen no stall. */
struct stall_detector {
    bool is_stalled;
    uint64_t progress;
    usec deadline; /* 0 unless an obstruction has been seen since the last progress */
};

/* Updates `is_stalled`, and returns when to call again if nothing else happens. */
usec stall_detector_update(struct stall_detector *detector, struct stall_observation observation,
                           usec now);
