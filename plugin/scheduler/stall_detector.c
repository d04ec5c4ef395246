#include "stall_detector.h"

usec stall_detector_update(struct stall_detector *detector, struct stall_observation observation,
                           usec now)
{
    if (observation.progress != detector->progress || !observation.is_saturated)
        *detector = (struct stall_detector){.progress = observation.progress};
    /* A retry that is running does not end a stall; only its success does. */
    if (!observation.is_saturated || !observation.is_obstructed)
        return NEVER;
    if (!detector->deadline)
        detector->deadline = now + STALL_TIMEOUT;
    detector->is_stalled = now >= detector->deadline;
    return detector->is_stalled ? NEVER : detector->deadline;
}
