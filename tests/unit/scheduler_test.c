/* The scheduler and the ack window together, against a model of the broker. */
#include "ack_window.h"
#include "scheduler.h"
#include "suite.h"

enum { MAX_BATCH = 6, MESSAGES = 40, MAX_TAGS = 20000, STEPS = 600, SEEDS = 1500 };

enum message_state { QUEUED, DELIVERED, ACKED };

struct copy {
    struct job job;
    struct ack_slot slot;
    int message;
    bool is_running, is_live;
    bool is_safe;    /* its run succeeded, or it was parked or stored */
    bool is_invalid; /* it had WARREN_INVALID itself, and not as part of a bisected batch */
    usec not_before;
    struct job *run[MAX_BATCH]; /* that it leads */
    uint32_t run_count;
};

struct model {
    struct scheduler scheduler;
    struct ack_window window;
    usec now;
    bool is_asynchronous;
    uint32_t key_count; /* 0 if order does not matter */
    enum message_state message_states[MESSAGES];
    struct copy copies[MAX_TAGS];
    struct copy *by_tag[MAX_TAGS]; /* unacked on the present channel, as the broker sees it */
    size_t copy_count;
    uint64_t last_tag;
};

static struct model model;

static void deliver_message(void)
{
    int message = 0;
    while (message < MESSAGES && model.message_states[message] != QUEUED)
        message++;
    if (message == MESSAGES)
        return;
    CHECK(model.copy_count + 1 < MAX_TAGS);
    struct copy *copy = &model.copies[model.copy_count++];
    *copy =
        (struct copy){.job = {.arrival_time = model.now,
                              .key = model.key_count ? 1 + (uint32_t)message % model.key_count : 0},
                      .message = message,
                      .is_live = true};
    model.message_states[message] = DELIVERED;
    model.by_tag[++model.last_tag] = copy;
    ack_slot_init(&copy->slot, model.last_tag);
    ack_window_add(&model.window, &copy->slot);
    if (model.is_asynchronous) {
        copy->is_safe = true;
        scheduler_settle(&model.scheduler, &copy->job, DISPOSITION_PERSISTED);
    } else {
        scheduler_admit(&model.scheduler, &copy->job, model.now);
    }
}

static void apply_ack(struct ack ack)
{
    CHECK(model.by_tag[ack.tag] != nullptr); /* else: acked twice, or on another channel */
    for (uint64_t tag = ack.multiple ? 1 : ack.tag; tag <= ack.tag; tag++)
        if (model.by_tag[tag]) {
            CHECK(model.by_tag[tag]->is_safe);
            model.message_states[model.by_tag[tag]->message] = ACKED;
            model.by_tag[tag] = nullptr;
        }
}

static void handle_exhausted_retries(struct copy *copy)
{
    CHECK(copy->is_invalid || copy->job.failure_count >= model.scheduler.config.attempts);
    bool parked = get_random_below(2), lost = !copy->job.is_owned && ack_slot_is_void(&copy->slot);
    copy->is_safe |= parked;
    if (parked)
        ack_window_finish(&model.window, &copy->slot);
    if (parked || lost) {
        scheduler_release_key(&model.scheduler, &copy->job, model.now);
    } else {
        copy->is_live = true;
        copy->not_before = model.now + model.scheduler.config.max_delay;
        scheduler_retry_later(&model.scheduler, &copy->job, model.now);
    }
}

static void settle_jobs(void)
{
    struct list settled, *node;
    list_init(&settled);
    scheduler_take_settled(&model.scheduler, &settled);
    while ((node = list_pop(&settled))) {
        struct copy *copy = CONTAINER_OF(job_from_link(node), struct copy, job);
        enum disposition disposition = copy->job.disposition;
        CHECK(copy->is_live && !copy->is_running);
        copy->is_live = disposition == DISPOSITION_PERSISTED;
        copy->job.is_owned |= disposition == DISPOSITION_PERSISTED;
        if (disposition == DISPOSITION_PERSISTED)
            scheduler_admit(&model.scheduler, &copy->job, model.now);
        if (disposition == DISPOSITION_COMPLETED || disposition == DISPOSITION_PERSISTED) {
            ack_window_finish(&model.window, &copy->slot);
        } else if (disposition == DISPOSITION_RETRIES_EXHAUSTED) {
            handle_exhausted_retries(copy);
        } else if (ack_window_withdraw(&copy->slot)) {
            CHECK(disposition == DISPOSITION_REQUEUED && copy->job.failure_count == 0);
            model.by_tag[copy->slot.tag] = nullptr;
            model.message_states[copy->message] = QUEUED;
        }
    }
    for (struct ack ack; ack_window_next(&model.window, &ack);)
        apply_ack(ack);
}

static struct copy *copy_from_job(struct job *job)
{
    return CONTAINER_OF(job, struct copy, job);
}

/* Every earlier message of its key has ended, or is before it in this very run. */
static void check_key_order(const struct copy *copy, struct job **run, uint32_t index)
{
    for (struct copy *other = model.copies; other < model.copies + model.copy_count; other++) {
        bool is_ahead_in_run = false;
        for (uint32_t i = 0; i < index; i++)
            is_ahead_in_run |= run[i] == &other->job;
        bool ended = !other->is_live || (other->job.state == JOB_SETTLED &&
                                         other->job.disposition != DISPOSITION_RETRIES_EXHAUSTED);
        CHECK(model.is_asynchronous || !other->is_running || other->message != copy->message);
        CHECK(!model.key_count || other >= copy || other->job.key != copy->job.key || ended ||
              is_ahead_in_run);
    }
}

static void start_run(void)
{
    struct job *run[MAX_BATCH];
    bool due = scheduler_get_deadline(&model.scheduler) <= model.now;
    uint32_t count = scheduler_start(&model.scheduler, model.now, run);
    CHECK(count <= model.scheduler.config.batch_size && (due || !count));
    CHECK(model.scheduler.running_count <= model.scheduler.config.concurrency);
    for (uint32_t i = 0; i < count; i++) {
        struct copy *copy = copy_from_job(run[i]);
        CHECK(copy->is_live && !copy->is_running && model.now >= copy->not_before);
        CHECK(!copy->job.is_exclusive || model.scheduler.active_count == count);
        check_key_order(copy, run, i);
        copy->is_running = true;
        copy_from_job(run[0])->run[i] = run[i];
        copy_from_job(run[0])->run_count = count;
    }
}

static void apply_run_result(struct copy *leader, uint32_t verdict,
                             enum batch_retry_mode retry_mode)
{
    uint32_t count = leader->run_count, failure_count[MAX_BATCH] = {};
    bool final = verdict != WARREN_PENDING && verdict != WARREN_HANDED_ON;
    for (uint32_t i = 0; i < count; i++) {
        struct job *job = leader->run[i];
        job->verdict = final && retry_mode == BATCH_RETRY_PER_MESSAGE && get_random_below(2)
                           ? WARREN_DONE
                           : verdict;
        failure_count[i] = job->failure_count;
        copy_from_job(job)->is_running = !final;
        copy_from_job(job)->is_invalid |=
            job->verdict == WARREN_INVALID && (count == 1 || retry_mode != BATCH_RETRY_BISECT);
        copy_from_job(job)->is_safe |= job->verdict == WARREN_DONE;
    }
    scheduler_apply_results(&model.scheduler, leader->run, count, retry_mode, model.now);
    for (uint32_t i = 0; i < count; i++) {
        bool used_attempt = leader->run[i]->failure_count > failure_count[i];
        CHECK(!used_attempt || (final && verdict != WARREN_LATER &&
                                (count == 1 || retry_mode != BATCH_RETRY_BISECT)));
        if (used_attempt)
            copy_from_job(leader->run[i])->not_before =
                model.now + model.scheduler.config.retry_delay;
    }
    leader->run_count = final ? 0 : count;
}

static void apply_random_result(uint32_t verdict)
{
    size_t first = get_random_below((uint32_t)model.copy_count);
    for (size_t i = 0; i < model.copy_count; i++) {
        struct copy *copy = &model.copies[(first + i) % model.copy_count];
        if (copy->run_count) {
            apply_run_result(copy, verdict, (enum batch_retry_mode)get_random_below(3));
            return;
        }
    }
}

static void disconnect(void)
{
    for (uint64_t tag = 1; tag <= model.last_tag; tag++)
        if (model.by_tag[tag]) {
            model.message_states[model.by_tag[tag]->message] = QUEUED;
            model.by_tag[tag] = nullptr;
        }
    model.last_tag = 0;
    ack_window_clear(&model.window);
    scheduler_disconnect(&model.scheduler, model.now);
}

static void step_at_random(void)
{
    uint32_t percentile = get_random_below(100);
    if (percentile < 15)
        deliver_message();
    else if (percentile < 45)
        start_run();
    else if (percentile < 70)
        apply_random_result(
            get_random_below(8)); /* 0 and 7 are no verdicts, and must count as failures */
    else if (percentile < 85)
        settle_jobs();
    else if (percentile < 94)
        model.now += get_random_below(3000) * MILLISECOND;
    else if (percentile < 96)
        scheduler_take_overdue(&model.scheduler, model.now);
    else if (percentile < 98)
        scheduler_requeue_waiting(&model.scheduler, model.now);
    else
        disconnect();
}

TEST(no_order_of_events_acks_an_unsafe_message_or_acks_twice_or_breaks_order_or_gets_stuck)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        set_random_seed(seed);
        struct scheduler_config config = {1 + get_random_below(4),
                                          1 + get_random_below(4),
                                          SECOND,
                                          4 * SECOND,
                                          MINUTE,
                                          0,
                                          seed % 2 ? 1 : 2 + get_random_below(MAX_BATCH - 1),
                                          SECOND};
        memset(model.message_states, 0, sizeof model.message_states);
        model.copy_count = 0;
        model.is_asynchronous = seed % 5 == 0;
        model.key_count = seed % 3 ? get_random_below(5) : 0;
        scheduler_init(&model.scheduler, &config);
        ack_window_init(&model.window);
        for (int step = 0; step < STEPS; step++)
            step_at_random();

        for (int step = 0; step < 8 * MESSAGES; step++, model.now += SECOND) {
            deliver_message();
            start_run();
            apply_random_result(WARREN_DONE);
            settle_jobs();
        }
        for (int message = 0; message < MESSAGES; message++)
            CHECK(model.message_states[message] == ACKED);
        CHECK(scheduler_get_oldest_time(&model.scheduler) == NEVER && !model.scheduler.is_paused);
        disconnect();
    }
}

static struct job *start_single_job(usec now)
{
    struct job *run[MAX_BATCH] = {};
    CHECK(scheduler_start(&model.scheduler, now, run) <= 1);
    return run[0];
}

static void apply_job_result(struct job *job, uint32_t verdict, usec now)
{
    job->verdict = verdict;
    scheduler_apply_results(&model.scheduler, &job, 1, BATCH_RETRY_BISECT, now);
}

TEST(retry_delay_doubles_up_to_max_delay)
{
    static const usec delays[] = {1, 2, 4, 8, 10, 10};
    static struct job job;
    usec now = 0;
    scheduler_init(&model.scheduler,
                   &(struct scheduler_config){1, 7, SECOND, 10 * SECOND, MINUTE, .batch_size = 1});
    scheduler_admit(&model.scheduler, &job, now);
    for (size_t i = 0; i < LENGTH(delays); i++) {
        CHECK(start_single_job(now) == &job);
        apply_job_result(&job, WARREN_FAILED, now);
        now += delays[i] * SECOND;
        CHECK(scheduler_get_deadline(&model.scheduler) == now && !start_single_job(now - 1));
    }
    CHECK(start_single_job(now) == &job);
    apply_job_result(&job, 0, now);
    CHECK(job.state == JOB_SETTLED && job.disposition == DISPOSITION_RETRIES_EXHAUSTED);
}

TEST(a_pause_lets_one_probe_through_and_keeps_the_order)
{
    static struct job jobs[3];
    scheduler_init(&model.scheduler,
                   &(struct scheduler_config){3, 1, SECOND, MINUTE, MINUTE, .batch_size = 1});
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        scheduler_admit(&model.scheduler, &jobs[i], 0);
        CHECK(start_single_job(0) == &jobs[i]);
    }
    apply_job_result(&jobs[1], WARREN_LATER, 0);
    apply_job_result(&jobs[0], WARREN_LATER, 0);
    apply_job_result(&jobs[2], WARREN_LATER, 0);
    CHECK(!start_single_job(SECOND - 1));
    CHECK(start_single_job(SECOND) == &jobs[0] && !start_single_job(SECOND));
    apply_job_result(&jobs[0], WARREN_DONE, SECOND);
    CHECK(start_single_job(SECOND) == &jobs[1]);
    CHECK(start_single_job(SECOND) == &jobs[2]);
}

TEST(acks_are_coalesced_below_the_lowest_unfinished_tag_only)
{
    struct ack_window window;
    struct ack_slot slots[6];
    struct ack ack;
    ack_window_init(&window);
    for (uint64_t tag = 1; tag <= 5; tag++) {
        ack_slot_init(&slots[tag], tag);
        ack_window_add(&window, &slots[tag]);
        if (tag != 4)
            ack_window_finish(&window, &slots[tag]);
    }
    CHECK(ack_window_next(&window, &ack) && ack.tag == 3 && ack.multiple);
    CHECK(ack_window_next(&window, &ack) && ack.tag == 5 && !ack.multiple);
    CHECK(!ack_window_next(&window, &ack));
}

static struct job *start_next_probe(usec *now)
{
    *now = scheduler_get_deadline(&model.scheduler);
    return start_single_job(*now);
}

TEST(probes_rotate_and_a_job_that_alone_is_deferred_is_delayed_by_itself)
{
    static struct job jobs[3];
    usec now = 0;
    scheduler_init(&model.scheduler,
                   &(struct scheduler_config){1, 1, SECOND, MINUTE, MINUTE, .batch_size = 1});
    for (size_t i = 0; i < 2; i++)
        scheduler_admit(&model.scheduler, &jobs[i], now);
    static const size_t probes[] = {0, 0, 1, 0, 1};
    for (size_t i = 0; i < LENGTH(probes); i++) {
        CHECK(scheduler_needs_new_probe(&model.scheduler) == (i > 2));
        CHECK(start_next_probe(&now) == &jobs[probes[i]]);
        apply_job_result(&jobs[probes[i]], WARREN_LATER, now);
    }
    scheduler_admit(&model.scheduler, &jobs[2], now);
    CHECK(start_next_probe(&now) == &jobs[2]);
    apply_job_result(&jobs[2], WARREN_DONE, now);
    for (size_t i = 0; i < 2; i++) {
        CHECK(start_single_job(now) == &jobs[i]);
        apply_job_result(&jobs[i], WARREN_LATER, now);
        CHECK(!model.scheduler.is_paused && jobs[i].state == JOB_DELAYED &&
              jobs[i].failure_count == 0);
    }
}
