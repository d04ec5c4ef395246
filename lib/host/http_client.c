#include "http_client.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <dlfcn.h>

#include "abi.h"
#include "value.h"

constexpr usec KEEP_WAITING_INTERVAL = 100 * MILLISECOND;

enum { MAX_RESPONSE_SIZE = 64 << 20 };

/* ---- libcurl ----
 *
 * It is loaded on first use. With its dependencies it is about thirty libraries, and loading those
 * would add a third to the CPU time with which each command starts. */

#define CURL_LIBRARY "libcurl.so.4"
/* clang-format off */
#define FOR_EACH_CURL_FUNCTION(X)                                                                  \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup)    \
    X(multi_init) X(multi_add_handle) X(multi_remove_handle) X(multi_perform) X(multi_poll)        \
    X(multi_info_read) X(multi_cleanup)
/* clang-format on */

static struct {
#define DECLARE_FUNCTION(name) typeof(curl_##name) *name;
    FOR_EACH_CURL_FUNCTION(DECLARE_FUNCTION)
} curl;

/* Returns null, or the reason for the failure. */
static gpointer load_curl(gpointer)
{
    void *library = dlopen(CURL_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool is_loaded = library != nullptr;
#define LOAD_FUNCTION(name) is_loaded = is_loaded && (curl.name = dlsym(library, "curl_" #name));
    FOR_EACH_CURL_FUNCTION(LOAD_FUNCTION)
    if (!is_loaded)
        return g_strdup(dlerror());
    return curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? nullptr : "it failed to initialize";
}

/* ---- Transfers ---- */

struct http_transfer {
    CURLM *multi;
    CURL *easy;
    GString *body;
    char error_text[CURL_ERROR_SIZE];
    warren_http_response response; /* its size is 0 until the transfer is complete */
};

bool http_is_loopback_url(const char *url)
{
    g_autofree char *host = nullptr;
    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, nullptr, &host, nullptr, nullptr))
        return false;
    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (inet_pton(AF_INET, host, &ipv4) == 1)
        return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &ipv6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&ipv6);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}

static size_t append_body(char *bytes, size_t, size_t size, void *context)
{
    struct http_transfer *transfer = context;
    if (transfer->body->len + size > MAX_RESPONSE_SIZE) {
        transfer->response.error = "the response exceeds 64 MiB";
        return CURL_WRITEFUNC_ERROR;
    }
    g_string_append_len(transfer->body, bytes, (gssize)size);
    return size;
}

static bool set_options(struct http_transfer *transfer, const warren_http_request *request,
                        const char *form)
{
#define SET(option, value) (curl.easy_setopt(transfer->easy, CURLOPT_##option, value) == CURLE_OK)
    /* QUICK_EXIT keeps the cleanup from waiting for a name lookup. */
    bool is_set =
        SET(URL, request->url) && SET(PROTOCOLS_STR, "http,https") && SET(PATH_AS_IS, 1L) &&
        SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) && SET(NOSIGNAL, 1L) &&
        SET(QUICK_EXIT, 1L) && SET(TIMEOUT_MS, (long)MAX(request->timeout, 1)) &&
        SET(USERAGENT, "warren/" PACKAGE_VERSION) && SET(ERRORBUFFER, transfer->error_text) &&
        SET(WRITEFUNCTION, append_body) && SET(WRITEDATA, transfer);
    if (form)
        is_set = is_set && SET(COPYPOSTFIELDS, form);
    if (request->login)
        is_set = is_set && SET(USERNAME, request->login) && SET(PASSWORD, request->secret);
    else
        is_set = is_set && SET(HTTPAUTH, CURLAUTH_BEARER) && SET(XOAUTH2_BEARER, request->secret);
    /* A proxy from the environment would see the secret of a request that has no TLS. */
    if (g_ascii_strncasecmp(request->url, "https:", strlen("https:")) != 0 ||
        http_is_loopback_url(request->url))
        is_set = is_set && SET(PROXY, "");
    struct curl_blob authorities = {.data = (void *)request->authorities.data,
                                    .len = request->authorities.size,
                                    .flags = CURL_BLOB_COPY};
    if (request->authorities.size)
        is_set = is_set && SET(CAINFO_BLOB, &authorities) && SET(CAINFO, (char *)nullptr) &&
                 SET(CAPATH, (char *)nullptr);
    return is_set;
#undef SET
}

struct http_transfer *http_transfer_begin(const warren_http_request *request, const char *form,
                                          GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const char *load_error = g_once(&once, load_curl, nullptr);
    if (load_error) {
        host_error_set(error, "cannot load " CURL_LIBRARY ": %s", load_error);
        return nullptr;
    }
    /* libcurl would copy a line break into the header. */
    if (!request->login && strpbrk(request->secret, "\r\n")) {
        host_error_set(error, "the token has more than one line");
        return nullptr;
    }
    struct http_transfer *transfer = g_new(struct http_transfer, 1);
    *transfer = (struct http_transfer){
        .multi = curl.multi_init(), .easy = curl.easy_init(), .body = g_string_sized_new(16 << 10)};
    if (transfer->multi && transfer->easy && set_options(transfer, request, form) &&
        curl.multi_add_handle(transfer->multi, transfer->easy) == CURLM_OK)
        return transfer;
    http_transfer_free(transfer);
    host_error_set(error, "libcurl cannot set up the request; it must be 7.87 or later");
    return nullptr;
}

static void complete_transfer(struct http_transfer *transfer, CURLcode result)
{
    warren_http_response *response = &transfer->response;
    long status = 0;
    if (result == CURLE_OK)
        curl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    /* libcurl's detailed text for these has a duration, which would make each report a new one. */
    bool has_detail = *transfer->error_text && result != CURLE_COULDNT_CONNECT &&
                      result != CURLE_OPERATION_TIMEDOUT;
    if (!status && !response->error)
        response->error = has_detail ? transfer->error_text : curl.easy_strerror(result);
    response->size = sizeof *response;
    response->status = (uint32_t)status;
    response->body = (warren_bytes){.data = transfer->body->str, .size = transfer->body->len};
}

const warren_http_response *http_transfer_poll(struct http_transfer *transfer, usec timeout)
{
    int count;
    if (!transfer->response.size) {
        bool is_running = curl.multi_poll(transfer->multi, nullptr, 0, (int)(timeout / MILLISECOND),
                                          nullptr) == CURLM_OK &&
                          curl.multi_perform(transfer->multi, &count) == CURLM_OK;
        const CURLMsg *message = curl.multi_info_read(transfer->multi, &count);
        if (message || !is_running)
            complete_transfer(transfer, message ? message->data.result : CURLE_OUT_OF_MEMORY);
    }
    return transfer->response.size ? &transfer->response : nullptr;
}

void http_transfer_free(struct http_transfer *transfer)
{
    if (!transfer)
        return;
    curl.multi_remove_handle(transfer->multi, transfer->easy);
    curl.easy_cleanup(transfer->easy);
    curl.multi_cleanup(transfer->multi);
    explicit_bzero(transfer->body->str, transfer->body->len);
    g_string_free(transfer->body, true);
    g_free(transfer);
}

/* ---- The extension ---- */

static void get_resource(void *, const warren_http_request *plugin_request)
{
    warren_http_request request;
    abi_read(&request, sizeof request, plugin_request);
    g_autoptr(GError) error = nullptr;
    struct http_transfer *transfer = http_transfer_begin(&request, nullptr, &error);
    const warren_http_response *response = nullptr;
    while (transfer && !response &&
           (!request.keep_waiting || request.keep_waiting(request.context)))
        response = http_transfer_poll(transfer, KEEP_WAITING_INTERVAL);
    warren_http_response failure = {.size = sizeof failure,
                                    .error = error ? error->message : "abandoned"};
    request.receive(request.context, response ? response : &failure);
    http_transfer_free(transfer);
}

const warren_host_http http_extension = {.size = sizeof http_extension, .get = get_resource};
