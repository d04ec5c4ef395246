#include "store_feeder.h"

enum { RETRY_DELAY_MS = 1000 };

void feeder_init(struct feeder *feeder, struct connector_instance *input, struct database *database,
                 const struct process_lock *owner)
{
    *feeder = (struct feeder){.input = input,
                              .database = database,
                              .owner = owner,
                              .claimed = g_array_new(false, false, sizeof(int64_t))};
}

void feeder_release(struct feeder *feeder)
{
    g_array_unref(feeder->claimed);
}

static void on_retry_timer(gpointer data)
{
    struct feeder *feeder = data;
    feeder->retry_timer = 0;
    feeder_start(feeder, feeder->flow);
}

static void schedule_retry(struct feeder *feeder, const GError *error)
{
    feeder->may_feed = false;
    if (feeder->retry_timer)
        return;
    if (!feeder->input->store_error)
        log_message(WARREN_LOG_ERROR, feeder->input->subject, "cannot resume stored messages: %s",
                    error->message);
    if (feeder->database->damage && !feeder->input->store_error)
        feeder->input->store_error = g_strdup(error->message);
    feeder->retry_timer = g_timeout_add_once(RETRY_DELAY_MS, on_retry_timer, feeder);
}

static void clear_claims(struct feeder *feeder)
{
    g_array_set_size(feeder->claimed, 0);
    feeder->next_claimed = 0;
}

static void claim_messages(struct feeder *feeder)
{
    struct database *database = feeder->database;
    g_autoptr(GError) error = nullptr;
    clear_claims(feeder);
    feeder->may_claim = store_has_unowned(database, feeder->flow, feeder->owner);
    if (feeder->may_claim) {
        database_begin(database);
        store_claim(database, feeder->flow, feeder->owner, feeder->claimed);
    }
    if (!(feeder->may_claim ? database_end : database_check)(database, &error)) {
        clear_claims(feeder);
        schedule_retry(feeder, error);
    }
}

static void resume_next_message(struct feeder *feeder)
{
    struct connector_instance *input = feeder->input;
    int64_t id = g_array_index(feeder->claimed, int64_t, feeder->next_claimed);
    [[gnu::cleanup(stored_message_release)]] struct stored_message stored = {};
    g_autoptr(GError) error = nullptr;
    bool found = store_load(feeder->database, id, &stored);
    if (!database_check(feeder->database, &error)) {
        schedule_retry(feeder, error);
        return;
    }
    uint32_t status = WARREN_ERROR;
    if (found && !stored.load_error)
        status = input->plugin->resume(input->connector, &stored.message, (uint64_t)id);
    if (status == WARREN_FULL) {
        feeder->may_feed = false;
        return;
    }
    feeder->next_claimed++;
    feeder->resumed_count += found;
    if (found && status != WARREN_OK)
        input->host.settle(input, (uint64_t)id, 0,
                           &(warren_result){.size = sizeof(warren_result),
                                            .verdict = WARREN_FAILED,
                                            .reason = stored.load_error ? stored.load_error
                                                                        : "the input refused it"});
}

void feeder_resume_messages(struct feeder *feeder)
{
    while (feeder->flow && feeder->may_feed && feeder->input->connector) {
        if (feeder->next_claimed < feeder->claimed->len)
            resume_next_message(feeder);
        else if (feeder->may_claim)
            claim_messages(feeder);
        else
            break;
    }
}

void feeder_start(struct feeder *feeder, int64_t flow)
{
    feeder->flow = flow;
    feeder->may_claim = feeder->may_feed = true;
    feeder_resume_messages(feeder);
}

void feeder_record_result(struct feeder *feeder)
{
    feeder->may_feed = true;
    if (feeder->resumed_count)
        feeder->resumed_count--;
}

bool feeder_is_idle(const struct feeder *feeder)
{
    return !feeder->resumed_count;
}

void feeder_stop(struct feeder *feeder)
{
    g_clear_handle_id(&feeder->retry_timer, g_source_remove);
    clear_claims(feeder);
    feeder->flow = 0;
}
