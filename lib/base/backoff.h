/* Exponential backoff. */
#pragma once

#include "clock.h"
#include "macros.h"

static inline usec get_backoff_delay(usec delay, usec max_delay, uint32_t doublings)
{
    for (; doublings && delay < max_delay; doublings--)
        delay *= 2;
    return MIN(delay, max_delay);
}
