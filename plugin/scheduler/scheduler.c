#include "scheduler.h"

#include <stdlib.h>

#include "backoff.h"

/* How long after an outage work may stay paused. */
constexpr usec MAX_PROBE_DELAY = 5 * SECOND;

void scheduler_init(struct scheduler *scheduler, const struct scheduler_config *config)
{
    *scheduler = (struct scheduler){.config = *config, .next_retry_time = NEVER};
    list_init(&scheduler->waiting);
    list_init(&scheduler->blocked);
    list_init(&scheduler->active);
    list_init(&scheduler->overdue);
    list_init(&scheduler->settled);
    for (size_t level = 0; level < DELAY_LEVELS; level++)
        list_init(&scheduler->delayed[level]);
}

/* ---- Moving jobs between lists ---- */

static void release_slot(struct scheduler *scheduler, struct job *job)
{
    scheduler->running_count -= job->has_slot;
    job->has_slot = false;
}

static void detach_job(struct scheduler *scheduler, struct job *job)
{
    ASSERT(!job_is_unscheduled(job));
    list_remove(&job->link);
    release_slot(scheduler, job);
    scheduler->waiting_count -= job->state == JOB_WAITING;
    scheduler->blocked_count -= job->state == JOB_BLOCKED;
    scheduler->delayed_count -= job->state == JOB_DELAYED;
    scheduler->active_count -= job_is_active(job);
    scheduler->stale_count -= job->is_stale;
    if (scheduler->probe == job)
        scheduler->probe = nullptr;
}

/* Inserts `job` before `position`, a node of `waiting`, or into `blocked` if its key is in use. */
static void enqueue_job(struct scheduler *scheduler, struct job *job, struct list *position,
                        usec now)
{
    bool is_blocked = key_queues_is_blocked(job);
    job_set_state(job, is_blocked ? JOB_BLOCKED : JOB_WAITING);
    job->state_time = now;
    list_append(is_blocked ? &scheduler->blocked : position, &job->link);
    scheduler->blocked_count += is_blocked;
    scheduler->waiting_count += !is_blocked;
}

/* Inserts a job that must run again before the jobs that were admitted after it. */
static void reinsert_job(struct scheduler *scheduler, struct job *job, usec now)
{
    struct list *position = scheduler->waiting.next;
    while (position != &scheduler->waiting && job_from_link(position)->sequence < job->sequence)
        position = position->next;
    enqueue_job(scheduler, job, position, now);
}

static void delay_job(struct scheduler *scheduler, struct job *job, uint32_t level, usec now)
{
    const struct scheduler_config *config = &scheduler->config;
    level = job->retry_after ? REQUESTED_DELAY_LEVEL : MIN(level, MAX_BACKOFF_LEVEL);
    job_set_state(job, JOB_DELAYED);
    job->state_time =
        now + (job->retry_after ? job->retry_after
                                : get_backoff_delay(config->retry_delay, config->max_delay, level));
    job->retry_after = 0;
    /* All delays of a backoff level are equal, so only a requested one needs this search. */
    struct list *jobs = &scheduler->delayed[level], *position = jobs;
    while (position->previous != jobs &&
           job_from_link(position->previous)->state_time > job->state_time)
        position = position->previous;
    list_append(position, &job->link);
    scheduler->delayed_count++;
    scheduler->next_retry_time = MIN(scheduler->next_retry_time, job->state_time);
}

/* Retries go to the tail of `waiting`, so that failing messages cannot starve new ones. */
static void enqueue_due_retries(struct scheduler *scheduler, usec now)
{
    scheduler->next_retry_time = NEVER;
    for (size_t level = 0; level < DELAY_LEVELS; level++)
        list_for_each (node, &scheduler->delayed[level]) {
            struct job *job = job_from_link(node);
            if (job->state_time > now) {
                scheduler->next_retry_time = MIN(scheduler->next_retry_time, job->state_time);
                break;
            }
            detach_job(scheduler, job);
            enqueue_job(scheduler, job, &scheduler->waiting, now);
        }
}

void scheduler_admit(struct scheduler *scheduler, struct job *job, usec now)
{
    ASSERT(job_is_unscheduled(job));
    job->sequence = scheduler->admitted_count++;
    if (job->key) {
        job->requeue_disabled = true; /* the server might return it out of order */
        key_queues_append(&scheduler->key_queues, job);
    }
    enqueue_job(scheduler, job, &scheduler->waiting, now);
    scheduler->retry_hold_count += job->state == JOB_BLOCKED && scheduler->delayed_count;
}

void scheduler_retry_later(struct scheduler *scheduler, struct job *job, usec now)
{
    ASSERT(job->state == JOB_SETTLED && job->disposition == DISPOSITION_RETRIES_EXHAUSTED);
    scheduler->retry_hold_count++;
    delay_job(scheduler, job, MAX_BACKOFF_LEVEL, now);
}

void scheduler_release_key(struct scheduler *scheduler, struct job *job, usec now)
{
    ASSERT(job_is_unscheduled(job));
    struct job *next_job = key_queues_remove(&scheduler->key_queues, job);
    if (next_job && next_job->state == JOB_BLOCKED) {
        detach_job(scheduler, next_job);
        enqueue_job(scheduler, next_job, &scheduler->waiting, now);
    }
}

void scheduler_settle(struct scheduler *scheduler, struct job *job, enum disposition disposition)
{
    job_set_state(job, JOB_SETTLED);
    job->disposition = disposition;
    list_append(&scheduler->settled, &job->link);
    scheduler->settled_count++;
}

static void finish_job(struct scheduler *scheduler, struct job *job, enum disposition disposition,
                       usec now)
{
    scheduler_settle(scheduler, job, disposition);
    scheduler_release_key(scheduler, job, now);
}

void scheduler_take_settled(struct scheduler *scheduler, struct list *jobs)
{
    list_splice(jobs, &scheduler->settled);
    scheduler->settled_count = 0;
}

/* ---- Starting ---- */

static uint32_t get_batch_capacity(const struct scheduler *scheduler)
{
    const struct scheduler_config *config = &scheduler->config;
    if (!config->limit)
        return config->batch_size;
    uint64_t claimed_count = MIN(scheduler->done_count + scheduler->active_count, config->limit);
    return (uint32_t)MIN(config->batch_size, config->limit - claimed_count);
}

/* Returns when the first waiting job can start or, if none waits, when the next retry is due. */
static usec get_next_start_time(const struct scheduler *scheduler)
{
    uint32_t capacity = get_batch_capacity(scheduler);
    if (scheduler->is_halted || scheduler->is_held || scheduler->stale_count || scheduler->probe ||
        !capacity || scheduler->running_count >= scheduler->config.concurrency)
        return NEVER;
    usec resume_time = scheduler->is_paused ? scheduler->next_probe_time : 0;
    if (list_is_empty(&scheduler->waiting))
        return MAX(resume_time, scheduler->next_retry_time);

    const struct job *first = job_from_link(scheduler->waiting.next);
    if (first->is_exclusive && scheduler->active_count)
        return NEVER;
    if (scheduler->is_paused || first->group ||
        scheduler->waiting_count + scheduler->blocked_count >= capacity)
        return resume_time;
    return MIN(first->arrival_time + scheduler->config.batch_wait, scheduler->next_retry_time);
}

static int compare_sequences(const void *a, const void *b)
{
    uint64_t first = (*(struct job *const *)a)->sequence,
             second = (*(struct job *const *)b)->sequence;
    return (first > second) - (first < second);
}

/* The first probe is the oldest job, so that a short outage keeps the order. Later ones take the
 * job that was deferred least recently. `waiting` must not be empty. */
static struct job *select_first_job(const struct scheduler *scheduler)
{
    struct job *selected = job_from_link(scheduler->waiting.next);
    if (!scheduler->is_paused || scheduler->failed_probe_count < 2)
        return selected;
    list_for_each (node, &scheduler->waiting) {
        struct job *job = job_from_link(node);
        if (job->last_deferral < selected->last_deferral &&
            !(job->is_exclusive && scheduler->active_count))
            selected = job;
    }
    return selected;
}

bool scheduler_needs_new_probe(const struct scheduler *scheduler)
{
    if (!scheduler->is_paused || scheduler->failed_probe_count < 2 || scheduler->probe)
        return false;
    return list_is_empty(&scheduler->waiting) || select_first_job(scheduler)->last_deferral;
}

static uint32_t select_run_jobs(struct scheduler *scheduler, struct job **run)
{
    struct job *first = select_first_job(scheduler);
    uint32_t count = 0, capacity = scheduler->is_paused && !first->has_memo
                                       ? 1
                                       : get_batch_capacity(scheduler);
    for (struct list *node = &first->link; node != &scheduler->waiting && count < capacity &&
                                           job_from_link(node)->group == first->group;
         node = node->next)
        run[count++] = job_from_link(node);
    /* Breadth first, so that each key gets its share of the batch. */
    uint32_t unblocked_count = count;
    for (uint32_t i = 0; i < count && count < capacity; i++) {
        struct job *next = key_queues_get_next(run[i]);
        if (next && next->state == JOB_BLOCKED && next->group == first->group)
            run[count++] = next;
    }
    if (count > unblocked_count)
        qsort(run, count, sizeof(struct job *), compare_sequences);
    return count;
}

uint32_t scheduler_start(struct scheduler *scheduler, usec now, struct job **run)
{
    if (scheduler->next_retry_time <= now)
        enqueue_due_retries(scheduler, now);
    uint32_t count = list_is_empty(&scheduler->waiting) || get_next_start_time(scheduler) > now
                         ? 0
                         : select_run_jobs(scheduler, run);
    for (uint32_t i = 0; i < count; i++) {
        struct job *job = run[i];
        detach_job(scheduler, job);
        job_set_state(job, JOB_RUNNING);
        job->state_time = now;
        job->requeue_disabled = true;
        job->is_overdue = false;
        job->has_slot = i == 0;
        list_append(&scheduler->active, &job->link);
    }
    scheduler->active_count += count;
    scheduler->running_count += count > 0;
    if (count && (scheduler->is_paused || run[0]->is_exclusive))
        scheduler->probe = run[0];
    return count;
}

void scheduler_replace_leader(struct scheduler *scheduler, struct job *leader,
                              struct job *new_leader)
{
    ASSERT(leader->has_slot && new_leader->state == JOB_RUNNING);
    leader->has_slot = false;
    new_leader->has_slot = true;
    if (scheduler->probe == leader)
        scheduler->probe = new_leader;
}

static usec get_next_timeout(const struct scheduler *scheduler)
{
    if (list_is_empty(&scheduler->active))
        return NEVER;
    return job_from_link(scheduler->active.next)->state_time + scheduler->config.timeout;
}

struct job *scheduler_take_overdue(struct scheduler *scheduler, usec now)
{
    if (get_next_timeout(scheduler) > now)
        return nullptr;
    struct job *job = job_from_link(list_pop(&scheduler->active));
    job->is_overdue = true;
    list_append(&scheduler->overdue, &job->link);
    return job;
}

usec scheduler_get_deadline(const struct scheduler *scheduler)
{
    usec start = get_next_start_time(scheduler), timeout = get_next_timeout(scheduler);
    return MIN(start, timeout);
}

/* ---- Verdicts ---- */

/* While `is_paused`, only the result of `probe` can end the pause: other runs started before
 * it. */
static void update_pause_state(struct scheduler *scheduler, const struct job *job, usec now)
{
    bool is_probe = scheduler->probe == job;
    usec first_delay = scheduler->config.retry_delay;
    if (job->verdict == WARREN_LATER && (is_probe || !scheduler->is_paused)) {
        scheduler->is_paused = true;
        scheduler->next_probe_time =
            now + get_backoff_delay(first_delay, MAX(first_delay, MAX_PROBE_DELAY),
                                    scheduler->failed_probe_count++);
        if (job->retry_after)
            scheduler->next_probe_time = now + job->retry_after;
    } else if (job->verdict == WARREN_LATER) {
        scheduler->next_probe_time = MAX(scheduler->next_probe_time, now + job->retry_after);
    } else if (is_probe) {
        scheduler->is_paused = false;
        scheduler->failed_probe_count = 0;
    }
}

/* Whether its verdict is a WARREN_LATER that the job itself may have caused. */
static bool is_deferred(const struct job *job)
{
    return job->verdict == WARREN_LATER && !job->is_outage;
}

/* What the verdicts of one run have in common. */
struct run_context {
    enum batch_retry_mode retry_mode;
    uint64_t sequence;       /* the first of the run's two group numbers */
    bool isolates_deferrals; /* a deferral is attributed to the run's jobs, and does not pause */
};

/* Normalizes `job->verdict` to a valid result code, and sets the group of the job's next run. */
static void assign_retry_group(struct scheduler *scheduler, struct job *job,
                               const struct run_context *run, bool in_second_half)
{
    job->is_last_attempt |= job->verdict == WARREN_INVALID && run->retry_mode != BATCH_RETRY_BISECT;
    if (job->verdict < WARREN_DONE || job->verdict > WARREN_AGAIN ||
        (job->verdict == WARREN_AGAIN && job->is_exclusive))
        job->verdict = WARREN_FAILED;
    job->is_exclusive |= job->verdict == WARREN_AGAIN;
    bool is_at_fault =
        job->verdict == WARREN_FAILED || (is_deferred(job) && run->isolates_deferrals);

    if (run->retry_mode == BATCH_RETRY_WHOLE_BATCH) {
        job->group = run->sequence;
    } else if (run->retry_mode == BATCH_RETRY_BISECT && is_at_fault) {
        job->verdict = WARREN_AGAIN;
        job->group = run->sequence + in_second_half;
    } else if (is_at_fault || job->verdict == WARREN_AGAIN || job->has_memo) {
        job->group = ++scheduler->last_group;
    }
}

/* Leaves `job` in JOB_DETACHED if the caller must reinsert it. */
static void apply_job_result(struct scheduler *scheduler, struct job *job,
                             const struct run_context *run, usec now)
{
    bool is_isolated = is_deferred(job) && run->isolates_deferrals && job->last_deferral;
    if (!is_isolated)
        update_pause_state(scheduler, job, now);
    detach_job(scheduler, job);
    if (job->verdict != WARREN_AGAIN)
        job->last_deferral = is_deferred(job) ? run->sequence : 0;
    job->failure_count += job->verdict == WARREN_FAILED;
    if (job->is_stale) {
        finish_job(scheduler, job, DISPOSITION_CONNECTION_LOST, now);
    } else if (job->verdict == WARREN_DONE) {
        scheduler->done_count += !job->is_duplicate;
        scheduler->is_halted |=
            scheduler->config.limit && scheduler->done_count == scheduler->config.limit;
        finish_job(scheduler, job, DISPOSITION_COMPLETED, now);
    } else if (is_isolated) {
        scheduler->retry_hold_count += job->deferral_count == 0;
        delay_job(scheduler, job, job->deferral_count++, now);
    } else if (job->verdict != WARREN_FAILED) {
        job_set_state(job, JOB_DETACHED);
    } else if (job->is_last_attempt || job->failure_count >= scheduler->config.attempts) {
        scheduler_settle(scheduler, job, DISPOSITION_RETRIES_EXHAUSTED);
    } else {
        scheduler->retry_hold_count += job->failure_count == 1;
        delay_job(scheduler, job, job->failure_count - 1, now);
    }
}

/* Whether the run has a job that was deferred before the last pause ended. */
static bool repeats_deferral(const struct scheduler *scheduler, struct job *const *run,
                             uint32_t count)
{
    for (uint32_t i = 0; i < count && !scheduler->is_paused; i++)
        if (is_deferred(run[i]) && run[i]->last_deferral)
            return true;
    return false;
}

void scheduler_apply_results(struct scheduler *scheduler, struct job **run, uint32_t count,
                             enum batch_retry_mode retry_mode, usec now)
{
    struct run_context context = {.retry_mode = count > 1 ? retry_mode : BATCH_RETRY_PER_MESSAGE,
                                  .sequence = scheduler->last_group + 1};
    context.isolates_deferrals =
        context.retry_mode != BATCH_RETRY_WHOLE_BATCH && repeats_deferral(scheduler, run, count);
    scheduler->last_group += 2;
    for (uint32_t i = 0; i < count; i++) {
        struct job *job = run[i];
        ASSERT(job_is_active(job));
        if (job->verdict == WARREN_HANDED_ON) {
            release_slot(scheduler, job);
            job_set_state(job, JOB_HANDED_ON);
        } else if (job->verdict != WARREN_PENDING) {
            assign_retry_group(scheduler, job, &context, i >= count / 2);
            apply_job_result(scheduler, job, &context, now);
        }
    }
    /* In reverse order, so that each insertion finds its position at once. */
    while (count--)
        if (run[count]->state == JOB_DETACHED)
            reinsert_job(scheduler, run[count], now);
}

void scheduler_repeat(struct scheduler *scheduler, struct job *job, usec now)
{
    ASSERT(job_is_active(job));
    job->verdict = WARREN_AGAIN;
    job->group = ++scheduler->last_group;
    apply_job_result(scheduler, job, &(struct run_context){}, now);
    if (job->state == JOB_DETACHED)
        reinsert_job(scheduler, job, now);
}

/* ---- Requeue, disconnect and shutdown ---- */

static void release_pending_jobs(struct scheduler *scheduler, struct list *jobs,
                                 enum disposition disposition, usec now)
{
    list_for_each (node, jobs) {
        struct job *job = job_from_link(node);
        if (job->is_owned || (disposition == DISPOSITION_REQUEUED && job->requeue_disabled))
            continue;
        detach_job(scheduler, job);
        finish_job(scheduler, job, disposition, now);
    }
}

static void mark_jobs_stale(struct scheduler *scheduler, struct list *jobs)
{
    list_for_each (node, jobs) {
        struct job *job = job_from_link(node);
        scheduler->stale_count += !job->is_owned && !job->is_stale;
        job->is_stale = !job->is_owned;
    }
}

void scheduler_requeue_waiting(struct scheduler *scheduler, usec now)
{
    release_pending_jobs(scheduler, &scheduler->waiting, DISPOSITION_REQUEUED, now);
}

static void requeue_marked_jobs(struct scheduler *scheduler, struct list *jobs, usec now)
{
    list_for_each (node, jobs) {
        struct job *job = job_from_link(node);
        if (job->needs_refresh && !job->is_owned) {
            detach_job(scheduler, job);
            finish_job(scheduler, job, DISPOSITION_REQUEUED, now);
        }
    }
}

void scheduler_requeue_marked(struct scheduler *scheduler, usec now)
{
    requeue_marked_jobs(scheduler, &scheduler->blocked, now);
    for (size_t level = 0; level < DELAY_LEVELS; level++)
        requeue_marked_jobs(scheduler, &scheduler->delayed[level], now);
    requeue_marked_jobs(scheduler, &scheduler->waiting, now);
}

/* Blocked jobs are released first; otherwise each released job would unblock another. */
void scheduler_disconnect(struct scheduler *scheduler, usec now)
{
    release_pending_jobs(scheduler, &scheduler->blocked, DISPOSITION_CONNECTION_LOST, now);
    release_pending_jobs(scheduler, &scheduler->waiting, DISPOSITION_CONNECTION_LOST, now);
    for (size_t level = 0; level < DELAY_LEVELS; level++)
        release_pending_jobs(scheduler, &scheduler->delayed[level], DISPOSITION_CONNECTION_LOST,
                             now);
    mark_jobs_stale(scheduler, &scheduler->active);
    mark_jobs_stale(scheduler, &scheduler->overdue);
}

void scheduler_abandon(struct scheduler *scheduler, struct list *jobs)
{
    struct list *lists[] = {&scheduler->waiting, &scheduler->blocked, &scheduler->active,
                            &scheduler->overdue, &scheduler->settled};
    for (size_t i = 0; i < LENGTH(lists); i++)
        list_splice(jobs, lists[i]);
    for (size_t level = 0; level < DELAY_LEVELS; level++)
        list_splice(jobs, &scheduler->delayed[level]);
    scheduler->is_halted = true;
}

static usec get_oldest_arrival(const struct list *jobs, usec oldest)
{
    list_for_each (node, jobs)
        oldest = MIN(oldest, job_from_link(node)->arrival_time);
    return oldest;
}

usec scheduler_get_oldest_time(const struct scheduler *scheduler)
{
    usec oldest =
        get_oldest_arrival(&scheduler->waiting, get_oldest_arrival(&scheduler->blocked, NEVER));
    oldest =
        get_oldest_arrival(&scheduler->active, get_oldest_arrival(&scheduler->overdue, oldest));
    for (size_t level = 0; level < DELAY_LEVELS; level++)
        oldest = get_oldest_arrival(&scheduler->delayed[level], oldest);
    return oldest;
}
