#include "token_renewer.h"

#include "frames.h"
#include "value.h"

constexpr usec MIN_LOOKUP_INTERVAL = 50 * MILLISECOND;
constexpr usec UNKNOWN_EXPIRY_INTERVAL = 10 * SECOND;

static void schedule_lookup(struct token_renewer *renewer, bool is_pending)
{
    usec now = clock_now();
    usec delay = is_pending                 ? PENDING_LOOKUP_INTERVAL
                 : renewer->expiry == NEVER ? UNKNOWN_EXPIRY_INTERVAL
                                            : MAX((renewer->expiry - now) / 2, MIN_LOOKUP_INTERVAL);
    renewer->next_lookup = now + delay;
}

static void record_token(struct token_renewer *renewer, const struct credential *token)
{
    renewer->token_hash = bytes_hash(HASH_SEED, token->secret);
    /* If the broker accepts a token that has expired here, this machine's clock is ahead. */
    renewer->expiry = token->expiry > clock_now() ? token->expiry : NEVER;
    renewer->has_warned = false;
}

void token_renewer_start(struct token_renewer *renewer, struct event_queue *event_queue,
                         struct notifier *notifier, const char *name,
                         const struct credential *token)
{
    *renewer = (struct token_renewer){.event_queue = event_queue,
                                      .request = {.setting = "credential",
                                                  .name = name,
                                                  .credential = &renewer->credential,
                                                  .error = &renewer->error,
                                                  .notifier = notifier}};
    record_token(renewer, token);
    schedule_lookup(renewer, token->is_pending);
}

void token_renewer_stop(struct token_renewer *renewer)
{
    if (renewer->is_looking_up)
        event_queue_cancel_lookup(renewer->event_queue, &renewer->request);
    credential_release(&renewer->credential);
    *renewer = (struct token_renewer){};
}

static bool handle_answer(struct token_renewer *renewer, struct buffer *out, struct error *error)
{
    const struct credential *token = &renewer->credential;
    const char *cause = renewer->error.text;
    if (renewer->request.is_found && token->is_token &&
        bytes_hash(HASH_SEED, token->secret) != renewer->token_hash) {
        frames_put_update_secret(out, token->secret);
        renewer->awaits_reply = true;
        record_token(renewer, token);
    } else if (!token->is_pending && clock_now() >= renewer->expiry) {
        return error_set(error, ERROR_TRANSIENT, nullptr,
                         "the token of the credential \"%s\" has expired: %s",
                         renewer->request.name, *cause ? cause : "it was not replaced in time");
    } else if (!token->is_pending && *cause && !renewer->has_warned) {
        event_queue_log(renewer->event_queue, WARREN_LOG_WARNING,
                        "cannot renew the token of the credential \"%s\" yet: %s",
                        renewer->request.name, cause);
        renewer->has_warned = true;
    }
    schedule_lookup(renewer, token->is_pending);
    return true;
}

bool token_renewer_update(struct token_renewer *renewer, struct buffer *out, usec *deadline,
                          struct error *error)
{
    if (!renewer->event_queue)
        return true;
    if (!renewer->is_looking_up && clock_now() >= renewer->next_lookup) {
        renewer->is_looking_up = true;
        event_queue_begin_lookup(renewer->event_queue, &renewer->request);
    }
    bool is_valid = true;
    if (renewer->is_looking_up &&
        event_queue_is_answered(renewer->event_queue, &renewer->request)) {
        renewer->is_looking_up = false;
        is_valid = handle_answer(renewer, out, error);
        credential_release(&renewer->credential);
    }
    if (!renewer->is_looking_up)
        *deadline = MIN(*deadline, renewer->next_lookup);
    return is_valid;
}
