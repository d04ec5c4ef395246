#include "refresher.h"

/* Runs wait for a refresh, and it is they that end a memory alarm. */
constexpr usec SUSPENSION_TIME = MINUTE;

void refresher_init(struct refresher *refresher, struct reconnector *reconnector)
{
    *refresher = (struct refresher){};
    copy_publisher_init(&refresher->copies, reconnector, "requeue", nullptr);
}

void refresher_release(struct refresher *refresher)
{
    copy_publisher_release(&refresher->copies);
}

bool refresher_is_enabled(const struct refresher *refresher)
{
    const struct config *config = refresher->copies.reconnector->config;
    return config->ack && config->execution.order == ORDER_NONE;
}

static void log_failure(struct refresher *refresher, const char *reason)
{
    const struct reconnector *reconnector = refresher->copies.reconnector;
    event_queue_log(
        reconnector->event_queue, WARREN_LOG_WARNING,
        "cannot republish a redelivered message to %s, so a policy's delivery limit could "
        "delete it: %s",
        reconnector->config->restore_queue, reason);
}

bool refresher_begin(struct refresher *refresher, struct delivery *delivery, usec now)
{
    const struct reconnector *reconnector = refresher->copies.reconnector;
    struct error error;
    if (!refresher_is_enabled(refresher) || now < refresher->suspended_until)
        return false;
    if (!copy_publisher_submit(&refresher->copies, delivery, COPY_TO_REFRESH,
                               reconnector->config->restore_queue, &error)) {
        log_failure(refresher, error.text);
        return false;
    }
    if (!refresher->has_logged)
        event_queue_log(
            reconnector->event_queue, WARREN_LOG_INFO,
            "redelivered messages are moved to the end of %s, since another requeue could "
            "exceed its delivery limit",
            reconnector->config->restore_queue);
    refresher->has_logged = true;
    return true;
}

struct delivery *refresher_take_result(struct refresher *refresher, uint32_t *outcome, usec now)
{
    struct copy_result result;
    if (!copy_publisher_take_result(&refresher->copies, &result))
        return nullptr;
    *outcome = result.outcome;
    if (result.outcome != WARREN_CONFIRMED && result.outcome != WARREN_REFUSED &&
        now >= refresher->suspended_until) {
        refresher->suspended_until = now + SUSPENSION_TIME;
        log_failure(refresher, result.reason);
    }
    return result.delivery;
}
