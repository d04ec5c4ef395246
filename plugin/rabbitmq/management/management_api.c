#include "management_api.h"

#include <libxml/uri.h>

#include "abi.h"
#include "certificates.h"
#include "login.h"

enum { HTTP_OK = 200, HTTP_UNAUTHORIZED = 401 };

struct api_call {
    struct reconnector *reconnector;
    struct error *error;
    bool is_interrupted; /* `error` is that of the connection or of the poller */
    json_t *json;
};

static uint32_t keep_waiting(void *context)
{
    struct api_call *call = context;
    struct reconnector *reconnector = call->reconnector;
    if (connection_is_up(&reconnector->connection))
        call->is_interrupted = !connection_poll(&reconnector->connection, 0, call->error);
    return !call->is_interrupted;
}

static void receive_response(void *context, const warren_http_response *host_response)
{
    struct api_call *call = context;
    const char *url = call->reconnector->config->broker.management_url;
    warren_http_response response;
    abi_read(&response, sizeof response, host_response);
    if (call->is_interrupted)
        return;
    if (response.status == HTTP_OK)
        call->json = json_loadb(response.body.data ? response.body.data : "", response.body.size, 0,
                                nullptr);
    if (!response.status)
        error_set(call->error, ERROR_TRANSIENT, "management-url", "no response from %s: %s", url,
                  response.error);
    else if (response.status == HTTP_UNAUTHORIZED)
        error_set(call->error, ERROR_PERMANENT, "management-url",
                  "%s refused the login; the user needs the tag management", url);
    else if (!call->json)
        error_set(call->error, ERROR_PERMANENT, "management-url",
                  "%s answered with HTTP status %u%s", url, response.status,
                  response.status == HTTP_OK ? ", but not with JSON" : "");
    call->error->code = (uint16_t)response.status;
}

/* libxml2 leaves "@" and "." unescaped; a segment of dots alone would be taken as a relative path.
 */
static const char *format_path_segment(struct arena *arena, const char *text)
{
    xmlChar *escaped = xmlURIEscapeStr((const xmlChar *)text, nullptr);
    const char *segment = strcmp(text, ".") == 0    ? "%2E"
                          : strcmp(text, "..") == 0 ? "%2E%2E"
                                                    : (const char *)escaped;
    const char *copy = segment ? arena_format(arena, "/%s", segment) : nullptr;
    xmlFree(escaped);
    return copy;
}

json_t *management_get(struct reconnector *reconnector, const char *resource, const char *name,
                       const char *suffix, struct error *error)
{
    const struct config *config = reconnector->config;
    const struct connection_config *broker = &config->broker;
    if (!config->http.get) {
        error_set(error, ERROR_PERMANENT, "management-url", "this host cannot make HTTP requests");
        return nullptr;
    }
    [[gnu::cleanup(credential_release)]] struct credential credential = {};
    struct arena *arena = &credential.arena;
    struct api_call call = {.reconnector = reconnector, .error = error};
    warren_http_request request = {
        .size = sizeof request,
        .timeout = (uint32_t)MIN(broker->connect_timeout / MILLISECOND, UINT32_MAX),
        .context = &call,
        .keep_waiting = keep_waiting,
        .receive = receive_response};
    if (!login_load(broker, reconnector->event_queue, &reconnector->poller,
                    clock_now() + broker->connect_timeout, &credential, error) ||
        !certificates_export_truststore(&broker->certificates, reconnector->event_queue,
                                        &reconnector->poller, arena, &request.authorities, error))
        return nullptr;
    const char *vhost_segment = format_path_segment(arena, broker->vhost);
    const char *name_segment = name ? format_path_segment(arena, name) : "";
    if (vhost_segment && name_segment)
        request.url = arena_format(arena, "%s/api/%s%s%s%s", broker->management_url, resource,
                                   vhost_segment, name_segment, suffix);
    if (!request.url) {
        error_set_no_memory(error);
        return nullptr;
    }
    request.login = credential.is_token ? nullptr : credential.login.data;
    request.secret = credential.secret.data;
    config->http.get(config->host.context, &request);
    return call.json;
}
