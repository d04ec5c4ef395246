/* Reports to the host whether a connected input is listening, paused or stalled. Only the input's
 * I/O thread uses it. */
#pragma once

#include "delivery_tracker.h"
#include "stall_detector.h"

enum activity { ACTIVITY_LISTENING, ACTIVITY_DEFERRED, ACTIVITY_STORE_FAILING, ACTIVITY_STALLED };

struct activity_reporter {
    struct reconnector *reconnector;
    const struct delivery_tracker *tracker;
    struct stall_detector stall_detector;
    enum activity activity; /* as last reported */
};

/* Call it for each connection, once the consumer has started. Reports WARREN_READY. */
void activity_reporter_start(struct activity_reporter *reporter, struct reconnector *reconnector,
                             const struct delivery_tracker *tracker);
/* Reports a change of activity, and returns when to call again. */
usec activity_reporter_update(struct activity_reporter *reporter,
                              const struct work_queue_snapshot *snapshot, usec now);
