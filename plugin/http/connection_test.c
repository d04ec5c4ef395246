#include "connection_test.h"

#include "connector.h"
#include "session.h"
#include "step_reporter.h"

enum step { STEP_CREDENTIAL, STEP_CONNECT, STEP_REQUEST };

const char *step_get_name(const struct step_reporter *, unsigned step)
{
    static const char *const names[] = {
        [STEP_CREDENTIAL] = "credentials", [STEP_CONNECT] = "connect", [STEP_REQUEST] = "request"};
    return names[step];
}

static bool connect_to_server(struct session *session, struct error *error)
{
    const char *server = session->config->server;
    CURL *easy = session_create_handle(session, server);
    CURLcode result = easy ? curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L) : CURLE_FAILED_INIT;
    if (result == CURLE_OK)
        result = curl_easy_perform(easy);
    curl_easy_cleanup(easy);
    if (result == CURLE_OK)
        return true;
    return error_set(error, ERROR_PERMANENT,
                     result == CURLE_PEER_FAILED_VERIFICATION ? "url or truststore" : "url",
                     "cannot connect to %s: %s", server, session_describe_error(session, result));
}

static bool run_steps(struct session *session, struct step_reporter *reporter, struct error *error)
{
    const struct config *config = session->config;
    if (!session_open(session, clock_now() + config->timeout, error))
        return false;
    if (config->credential)
        step_report_passed(reporter, STEP_CREDENTIAL, "%s is %s", config->credential,
                           session->credential.login.size && !session->credential.is_token
                               ? "a login"
                               : "a bearer token");
    else
        step_report_skipped(reporter, STEP_CREDENTIAL, "no credential is named");
    if (!connect_to_server(session, error))
        return false;
    step_report_passed(reporter, STEP_CONNECT, "%s%s", config->server,
                       config->is_tls ? ", with a verified certificate" : "");
    step_report_unverified(reporter, STEP_REQUEST,
                           "none is sent, so the path and the login are not checked");
    return true;
}

uint32_t test_connection(const warren_config *host_config, const warren_host *host)
{
    [[gnu::cleanup(config_release)]] struct config config;
    uint32_t status = config_load(&config, host_config, host);
    if (status != WARREN_OK)
        return status;
    struct event_queue event_queue;
    struct poller poller = {};
    struct session session = {.config = &config, .event_queue = &event_queue, .poller = &poller};
    struct step_reporter reporter = {.host = &config.host};
    struct error error;
    bool is_allocated = event_queue_open(&event_queue, &config.host, true);
    if (!notifier_open(&poller.notifier) || !is_allocated) {
        status = host_log_error(&config.host, OUT_OF_RESOURCES);
    } else if (!run_steps(&session, &reporter, &error)) {
        step_report_failed(&reporter, &error, STEP_REQUEST);
        status = WARREN_ERROR;
    }
    session_close(&session);
    notifier_close(&poller.notifier);
    event_queue_close(&event_queue);
    return status;
}
