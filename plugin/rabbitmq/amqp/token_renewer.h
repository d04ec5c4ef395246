/* Replaces the OAuth 2 token of an open connection before it expires, with
 * connection.update-secret.
 *
 * It looks the credential up again each time that half of the token's remaining lifetime has
 * passed, and never waits for the answer. If the token expires all the same, the connection fails
 * with the cause, since a broker before RabbitMQ 4.3 would keep it open and refuse each operation.
 */
#pragma once

#include "buffer.h"
#include "event_queue.h"

/* Zeroed, it is inactive. While it is active, it must not move. */
struct token_renewer {
    struct event_queue *event_queue; /* null while it is inactive */
    usec expiry, next_lookup;
    uint64_t token_hash; /* of the token that the broker has */
    bool is_looking_up, has_warned;
    bool awaits_reply; /* to connection.update-secret */
    struct credential_request request;
    struct credential credential;
    struct error error;
};

/* Call it after the broker has accepted `token`, which is the credential `name`. */
void token_renewer_start(struct token_renewer *renewer, struct event_queue *event_queue,
                         struct notifier *notifier, const char *name,
                         const struct credential *token);
void token_renewer_stop(struct token_renewer *renewer);
/* Appends a due update to `out`, and lowers `deadline` to the time of the next call. */
bool token_renewer_update(struct token_renewer *renewer, struct buffer *out, usec *deadline,
                          struct error *error);
