#include "session.h"

/* There is no connect at which to look a password up again. */
constexpr usec LOOKUP_INTERVAL = 10 * SECOND;

static bool check_certificates(struct session *session, struct error *error)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context)
        return error_set_no_memory(error);
    bool is_loaded = certificates_load(context, &session->config->certificates,
                                       session->event_queue, session->poller, error);
    SSL_CTX_free(context);
    return is_loaded;
}

bool session_refresh_credential(struct session *session, usec deadline, struct error *error)
{
    const char *name = session->config->credential;
    struct credential *credential = &session->credential;
    if (!name || clock_now() < session->next_lookup)
        return true;
    credential_release(credential);
    if (!event_queue_lookup_credential(session->event_queue, session->poller, "credential", name,
                                       deadline, credential, error))
        return false;
    if (!credential->secret.size ||
        strcspn(credential->secret.data, "\r\n") != credential->secret.size)
        return error_set(error, ERROR_PERMANENT, "credential",
                         "the credential \"%s\" must hold a secret of one line", name);
    usec now = clock_now();
    session->next_lookup =
        now + (credential->is_pending ? PENDING_LOOKUP_INTERVAL
                                      : MIN((credential->expiry - now) / 2, LOOKUP_INTERVAL));
    return true;
}

static void init_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

bool session_open(struct session *session, usec deadline, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_curl);
    session->next_lookup = 0;
    session->multi = curl_multi_init();
    /* By default the cache follows the transfers in flight, and would close connections between
     * runs. */
    enum { MAX_CONCURRENCY = 10000 };
    if (!session->multi ||
        curl_multi_setopt(session->multi, CURLMOPT_MAXCONNECTS, (long)MAX_CONCURRENCY))
        return error_set_no_memory(error);
    return session_refresh_credential(session, deadline, error) &&
           (!session->config->is_tls || check_certificates(session, error));
}

void session_close(struct session *session)
{
    curl_multi_cleanup(session->multi);
    session->multi = nullptr;
    credential_release(&session->credential);
}

/* libcurl calls this for each new connection, so a renewed certificate needs no restart. */
static CURLcode load_certificates(CURL *, void *context, void *argument)
{
    struct session *session = argument;
    return certificates_load(context, &session->config->certificates, session->event_queue,
                             session->poller, &session->tls_error)
               ? CURLE_OK
               : CURLE_SSL_CERTPROBLEM;
}

CURL *session_create_handle(struct session *session, const char *url)
{
    CURL *easy = curl_easy_init();
#define SET(option, value) (curl_easy_setopt(easy, CURLOPT_##option, value) == CURLE_OK)
    long timeout = (long)(session->config->timeout / MILLISECOND);
    /* QUICK_EXIT keeps the cleanup from waiting for a name lookup. */
    bool is_set = easy && SET(URL, url) && SET(PROTOCOLS_STR, "http,https") && SET(NOSIGNAL, 1L) &&
                  SET(QUICK_EXIT, 1L) && SET(TCP_KEEPALIVE, 1L) && SET(TIMEOUT_MS, timeout) &&
                  SET(USERAGENT, "warren/" PACKAGE_VERSION);
    if (session->config->is_tls)
        is_set = is_set && SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
                 SET(CAINFO, (char *)nullptr) && SET(CAPATH, (char *)nullptr) &&
                 SET(CA_CACHE_TIMEOUT, 0L) && SET(SSL_CTX_FUNCTION, load_certificates) &&
                 SET(SSL_CTX_DATA, session);
#undef SET
    if (is_set)
        return easy;
    curl_easy_cleanup(easy);
    return nullptr;
}

void session_poll(struct session *session, usec deadline)
{
    struct curl_waitfd notifier = {.fd = session->poller->notifier.fd, .events = CURL_WAIT_POLLIN};
    usec timeout = MIN(MAX(deadline - clock_now(), 0), 60 * MINUTE);
    int running_count;
    curl_multi_poll(session->multi, &notifier, 1, (int)((timeout + MILLISECOND - 1) / MILLISECOND),
                    nullptr);
    if (notifier.revents)
        notifier_reset(&session->poller->notifier);
    curl_multi_perform(session->multi, &running_count);
}

const char *session_describe_error(const struct session *session, CURLcode result)
{
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return "its certificate is not trusted, has expired, or is for another name";
    return result == CURLE_SSL_CERTPROBLEM && *session->tls_error.text ? session->tls_error.text
                                                                       : curl_easy_strerror(result);
}
