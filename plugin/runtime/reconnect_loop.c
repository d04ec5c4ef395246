#include "reconnect_loop.h"

#include <stdio.h>
#include <sys/random.h>

#include "backoff.h"
#include "value.h"

constexpr usec FIRST_DELAY = 250 * MILLISECOND;
constexpr usec MAX_DELAY = 3 * SECOND;

void reconnect_loop_init(struct reconnect_loop *loop)
{
    error_set(loop->last_error, ERROR_TRANSIENT, nullptr, "not connected yet");
}

/* ---- States ---- */

bool reconnect_loop_is_ready(const struct reconnect_loop *loop)
{
    return loop->last_error->text[0] == '\0';
}

void reconnect_loop_set_ready(struct reconnect_loop *loop)
{
    if (reconnect_loop_is_ready(loop))
        return;
    if (loop->was_ready && !loop->is_helper)
        event_queue_count_reconnect(loop->event_queue);
    loop->was_ready = true;
    loop->ready_since = clock_now();
    loop->last_error->text[0] = '\0';
}

/* Returns false if `detail` is recorded already. One outage can alternate between errors, such as
 * a reset and a refused connection, and each is reported only once. */
static bool record_disconnect(struct reconnect_loop *loop, const char *detail)
{
    uint64_t hash = bytes_hash(HASH_SEED, bytes_from_string(detail));
    for (size_t i = 0; i < MIN(loop->reported_count, LENGTH(loop->reported_hashes)); i++)
        if (loop->reported_hashes[i] == hash)
            return false;
    loop->reported_hashes[loop->reported_count++ % LENGTH(loop->reported_hashes)] = hash;
    return true;
}

void reconnect_loop_report_state(struct reconnect_loop *loop, uint32_t state, const char *detail)
{
    if (state == WARREN_READY)
        loop->reported_count = 0;
    if (state == WARREN_DISCONNECTED && !record_disconnect(loop, detail))
        return;

    char text[2 * ERROR_TEXT_SIZE];
    snprintf(text, sizeof text, "%s%s%s", loop->prefix ? loop->prefix : "",
             loop->prefix ? ": " : "", detail);
    bool is_suppressed = loop->is_silent && loop->last_error->kind == ERROR_TRANSIENT;
    if (!loop->is_helper)
        event_queue_set_state(loop->event_queue, state, text);
    else if (state != WARREN_READY && !is_suppressed)
        event_queue_log(loop->event_queue, WARREN_LOG_WARNING, "%s", text);
}

void reconnect_loop_report_output_end(struct reconnect_loop *loop, bool was_stopped,
                                      bool has_unconfirmed)
{
    if (!was_stopped)
        reconnect_loop_report_state(loop, WARREN_BROKEN, loop->last_error->text);
    else if (has_unconfirmed)
        event_queue_set_state(loop->event_queue, WARREN_BROKEN,
                              "stopped with messages unconfirmed");
    else
        event_queue_set_state(loop->event_queue, WARREN_STOPPED, "stopped");
}

/* ---- The loop ---- */

/* Returns 50% to 100% of the backoff delay, so that many clients do not reconnect at once. */
static usec get_jittered_delay(unsigned failure_count)
{
    uint16_t random = 0;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0)
        random = (uint16_t)clock_now();
    usec half = get_backoff_delay(FIRST_DELAY, MAX_DELAY, failure_count) / 2;
    return half + half * random / UINT16_MAX;
}

static bool should_retry(const struct reconnect_loop *loop, usec start_deadline)
{
    if (loop->is_helper)
        return true;
    bool is_misconfigured = !loop->was_ready && loop->last_error->kind == ERROR_PERMANENT;
    return !is_misconfigured && !loop->is_retry_disabled && clock_now() < start_deadline;
}

bool reconnect_loop_run(struct reconnect_loop *loop)
{
    usec start_deadline = loop->is_one_shot ? clock_now() + loop->connect_timeout : NEVER;
    for (;;) {
        struct error error = {};
        usec deadline = clock_now() + loop->connect_timeout;
        bool is_complete =
            loop->connect_and_serve(loop->context, MIN(deadline, start_deadline), &error);
        if (is_complete || error.kind == ERROR_CANCELLED)
            return true;
        if (loop->was_ready)
            start_deadline = NEVER;
        *loop->last_error = error;
        const char *cause = error_get_full_text(loop->last_error);
        if (!should_retry(loop, start_deadline))
            return false;

        char detail[ERROR_TEXT_SIZE + sizeof "; trying again"];
        snprintf(detail, sizeof detail, "%s; trying again", cause);
        reconnect_loop_report_state(loop, WARREN_DISCONNECTED, detail);
        usec retry_time = clock_now() + get_jittered_delay(loop->failure_count++);
        if (!poller_pause(loop->poller, MIN(retry_time, start_deadline)))
            return true;
        if (retry_time >= start_deadline)
            return false;
    }
}
