/* Time, as microseconds on the monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

typedef int64_t usec;

constexpr usec MILLISECOND = 1000;
constexpr usec SECOND = 1000 * MILLISECOND;
constexpr usec MINUTE = 60 * SECOND;
constexpr usec NEVER = INT64_MAX;

static inline usec clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

static inline struct timespec clock_to_timespec(usec time)
{
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND * 1000};
}

static inline double clock_to_seconds(usec span)
{
    return (double)span / (double)SECOND;
}
