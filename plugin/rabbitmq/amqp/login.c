#include "login.h"

#include "value.h"

static bool contains_nul(warren_bytes bytes)
{
    return bytes.size && memchr(bytes.data, '\0', bytes.size);
}

bool login_load(const struct connection_config *broker, struct event_queue *event_queue,
                struct poller *poller, usec deadline, struct credential *credential,
                struct error *error)
{
    if (broker->auth == AUTH_PASSWORD) {
        credential->login = bytes_from_string(broker->login);
        credential->secret = bytes_from_string(broker->password);
        return true;
    }
    if (!event_queue_lookup_credential(event_queue, poller, "credential", broker->credential,
                                       deadline, credential, error))
        return false;
    if (!credential->login.size && !credential->is_token)
        return error_set(error, ERROR_PERMANENT, "credential",
                         "the credential \"%s\" holds no login", broker->credential);
    /* NUL separates the parts of a PLAIN response, and would end a "%.*s" before its size. */
    if (contains_nul(credential->login) || contains_nul(credential->secret))
        return error_set(
            error, ERROR_PERMANENT, "credential",
            "the credential \"%s\" holds a NUL byte; if it is UTF-16, save it as UTF-8",
            broker->credential);
    return true;
}
