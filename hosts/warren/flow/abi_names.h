/* Names and classifies the ABI's publish outcomes and connection test results. */
#pragma once

#include "abi.h"

static inline const char *outcome_to_string(uint32_t outcome)
{
    switch (outcome) {
    case WARREN_CONFIRMED:
        return "confirmed";
    case WARREN_UNROUTABLE:
        return "unroutable";
    case WARREN_REFUSED:
        return "refused";
    case WARREN_NOT_SENT:
        return "not sent";
    case WARREN_REPLIED:
        return "replied";
    case WARREN_NO_REPLY:
        return "no reply";
    default:
        return "uncertain";
    }
}

static inline const char *step_get_result_name(const warren_step *step)
{
    warren_step copy;
    abi_read(&copy, sizeof copy, step);
    if (copy.result == WARREN_STEP_PASSED)
        return copy.flags & WARREN_STEP_UNVERIFIED ? "unverified" : "passed";
    return copy.result == WARREN_STEP_FAILED ? "failed" : "skipped";
}

static inline bool outcome_is_success(uint32_t outcome)
{
    return outcome == WARREN_CONFIRMED || outcome == WARREN_REPLIED;
}

/* Returns true if the cause is an unavailable server, and not the message. */
static inline bool outcome_is_outage(uint32_t outcome)
{
    return outcome == WARREN_NOT_SENT || outcome == WARREN_UNCERTAIN;
}

/* Returns the result of a run that depends on a send whose `outcome` is a failure. */
static inline warren_result outcome_to_result(const warren_outcome *outcome, const char *reason)
{
    warren_outcome copy;
    abi_read(&copy, sizeof copy, outcome);
    bool is_outage = outcome_is_outage(copy.outcome);
    return (warren_result){.size = sizeof(warren_result),
                           .verdict = is_outage || copy.flags & WARREN_OUTCOME_TEMPORARY
                                          ? WARREN_LATER
                                      : copy.flags & WARREN_OUTCOME_INVALID ? WARREN_INVALID
                                                                            : WARREN_FAILED,
                           .reason = reason,
                           .flags = is_outage ? WARREN_RESULT_OUTAGE : 0,
                           .retry_after = copy.retry_after};
}
