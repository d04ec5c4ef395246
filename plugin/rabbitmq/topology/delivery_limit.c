/* How many redeliveries a queue's delivery limit allows. The declarations are in queue.h. */
#include "queue.h"

enum { DELIVERY_MARGIN = 5 };

uint32_t queue_get_parking_threshold(const struct queue_info *info)
{
    if (info->type == QUEUE_CLASSIC || info->type == QUEUE_STREAM)
        return UINT32_MAX;
    int64_t limit = info->delivery_limit >= 0 ? info->delivery_limit : DEFAULT_DELIVERY_LIMIT;
    limit -= MIN(limit / 4, DELIVERY_MARGIN);
    return (uint32_t)MAX(MIN(limit, INT32_MAX), 1);
}

uint32_t queue_get_max_requeues(const struct queue_info *info, bool is_ordered)
{
    return is_ordered || !queue_may_be_quorum(info) ? queue_get_parking_threshold(info)
                                                    : ASSUMED_DELIVERY_LIMIT - 1;
}
