/* Preloaded, it puts the wall clock an hour ahead. */
#include <time.h>

time_t time(time_t *result)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_sec += 3600;
    if (result)
        *result = now.tv_sec;
    return now.tv_sec;
}
