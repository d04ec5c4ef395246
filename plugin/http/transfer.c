#include "transfer.h"

#include "parse.h"

enum {
    MAX_RESPONSE_SIZE = 64 << 20,
    MAX_EXCERPT_SIZE = 200,
    MAX_PROPERTY_SIZE = 255,
    HTTP_UNAUTHORIZED = 401
};

static size_t append_response(char *bytes, size_t, size_t size, void *context)
{
    struct request *request = context;
    request->is_response_too_large =
        buffer_get_size(&request->response_body) + size > MAX_RESPONSE_SIZE;
    if (!request->is_response_too_large)
        buffer_append(&request->response_body, bytes, size);
    return request->is_response_too_large || request->response_body.failed ? CURL_WRITEFUNC_ERROR
                                                                           : size;
}

static bool set_options(const struct session *session, struct request *request)
{
#define SET(option, value) (curl_easy_setopt(request->easy, CURLOPT_##option, value) == CURLE_OK)
    const struct credential *credential = &session->credential;
    bool is_set = SET(PRIVATE, request) && SET(HTTPHEADER, request->headers) &&
                  SET(WRITEFUNCTION, append_response) && SET(WRITEDATA, request);
    if (request->body.data)
        is_set = is_set && SET(POSTFIELDS, request->body.data) &&
                 SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size) &&
                 SET(CUSTOMREQUEST, session->config->method);
    if (!session->config->credential)
        return is_set;
    if (credential->login.size && !credential->is_token)
        return is_set && SET(USERNAME, credential->login.data) &&
               SET(PASSWORD, credential->secret.data);
    return is_set && SET(HTTPAUTH, CURLAUTH_BEARER) && SET(XOAUTH2_BEARER, credential->secret.data);
#undef SET
}

bool transfer_start(struct session *session, struct request *request)
{
    request->easy = session_create_handle(session, request->url);
    if (request->easy && set_options(session, request) &&
        curl_multi_add_handle(session->multi, request->easy) == CURLM_OK)
        return true;
    transfer_cancel(session, request);
    request_settle(request, WARREN_NOT_SENT, 0,
                   "libcurl cannot set up the request; it must be built with OpenSSL");
    return false;
}

void transfer_cancel(struct session *session, struct request *request)
{
    if (request->easy)
        curl_multi_remove_handle(session->multi, request->easy);
    curl_easy_cleanup(request->easy);
    request->easy = nullptr;
}

/* ---- Outcomes ---- */

static uint64_t classify_status(long status)
{
    switch (status) {
    case 401:
    case 403:
    case 408:
    case 429:
    case 502:
    case 503:
    case 504:
        return WARREN_OUTCOME_TEMPORARY;
    default:
        return status / 100 == 4 ? WARREN_OUTCOME_INVALID : 0;
    }
}

static void settle_success(struct request *request)
{
    const char *type = nullptr;
    curl_easy_getinfo(request->easy, CURLINFO_CONTENT_TYPE, &type);
    type = type && strlen(type) <= MAX_PROPERTY_SIZE ? arena_copy_string(&request->arena, type)
                                                     : nullptr;
    if (type)
        request->content_type =
            make_field("content-type", value_from_text(bytes_from_string(type)));
    const struct buffer *body = &request->response_body;
    request->response = (warren_message){
        .body = {.data = body->bytes ? body->bytes : "", .size = buffer_get_size(body)},
        .properties = {.items = &request->content_type, .count = type != nullptr}};
    request->outcome =
        (warren_outcome){.outcome = WARREN_REPLIED, .reason = "", .reply = &request->response};
}

static void settle_refusal(struct session *session, struct request *request, long status)
{
    curl_off_t retry_after = 0;
    curl_easy_getinfo(request->easy, CURLINFO_RETRY_AFTER, &retry_after);
    request->outcome.retry_after = (uint64_t)MIN(MAX(retry_after, 0), INT32_MAX) * 1000;
    if (status == HTTP_UNAUTHORIZED)
        session->next_lookup = 0;
    warren_bytes excerpt = {.data = request->response_body.bytes,
                            .size =
                                MIN(buffer_get_size(&request->response_body), MAX_EXCERPT_SIZE)};
    request_settle(request, WARREN_REFUSED, classify_status(status), "HTTP %ld from %s%s%s%.*s",
                   status, session->config->server,
                   status / 100 == 3 ? ", and redirects are not followed" : "",
                   excerpt.size ? ": " : "", BYTES_ARGUMENTS(excerpt));
}

static void settle_failure(const struct session *session, struct request *request, CURLcode result)
{
    const struct config *config = session->config;
    const char *cause = session_describe_error(session, result);
    long request_size = 0;
    curl_easy_getinfo(request->easy, CURLINFO_REQUEST_SIZE, &request_size);
    if (request->is_response_too_large)
        request_settle(request, WARREN_REFUSED, 0, "the response from %s exceeds %d MiB",
                       config->server, MAX_RESPONSE_SIZE >> 20);
    else if (result == CURLE_URL_MALFORMAT)
        request_settle(request, WARREN_REFUSED, 0, "the url is not valid after its first variable");
    else if (!request_size)
        request_settle(request, WARREN_NOT_SENT, 0, "cannot connect to %s: %s", config->server,
                       cause);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        request_settle(request, WARREN_NO_REPLY, 0, "%s did not respond within %s", config->server,
                       format_duration(config->timeout).text);
    else /* this may be one message's fault, so it is no outage of the whole output */
        request_settle(request, WARREN_REFUSED, WARREN_OUTCOME_TEMPORARY,
                       "the connection to %s was lost: %s", config->server, cause);
}

struct request *transfer_take_finished(struct session *session)
{
    int remaining_count;
    const CURLMsg *message = curl_multi_info_read(session->multi, &remaining_count);
    if (!message)
        return nullptr;
    char *context;
    long status = 0;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &context);
    curl_easy_getinfo(message->easy_handle, CURLINFO_RESPONSE_CODE, &status);
    struct request *request = (struct request *)(void *)context;
    /* A server may refuse a request and close the connection before it has read the body. */
    if (status >= 300)
        settle_refusal(session, request, status);
    else if (message->data.result == CURLE_OK && status / 100 == 2)
        settle_success(request);
    else
        settle_failure(session, request, message->data.result);
    transfer_cancel(session, request);
    return request;
}
