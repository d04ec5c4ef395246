#include "token_grant.h"

#include <jansson.h>

#include "value.h"

constexpr usec DEFAULT_LIFETIME = 5 * MINUTE;
constexpr double MAX_LIFETIME_SECONDS = 20 * 24 * 3600;

enum { REQUEST_TIMEOUT_MS = 10000, MAX_ERROR_CODE_SIZE = 64 };

bool token_url_validate(const char *url, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, nullptr);
    const char *scheme =
        uri && g_uri_get_host(uri) && *g_uri_get_host(uri) ? g_uri_get_scheme(uri) : "";
    bool is_http = strcmp(scheme, "http") == 0;
    if ((!is_http && strcmp(scheme, "https") != 0) || !g_str_is_ascii(url) ||
        strpbrk(url, " \t\r\n\\"))
        return host_error_set(error,
                              "the token URL must be a URL such as https://login.example/token");
    if (g_uri_get_userinfo(uri))
        return host_error_set(error, "the token URL may hold no login");
    if (is_http && !http_is_loopback_url(url))
        return host_error_set(
            error, "the token URL must start with https://, unless its address is loopback");
    return true;
}

struct http_transfer *token_grant_begin(const struct token_grant *grant, GError **error)
{
    if (!token_url_validate(grant->token_url, error))
        return nullptr;
    /* The RFC has the client's id and secret URL-encoded before basic authentication. */
    g_autofree char *login = g_uri_escape_string(grant->client_id, nullptr, false);
    g_autofree char *secret = g_uri_escape_string(grant->client_secret, nullptr, false);
    g_autofree char *scope = g_uri_escape_string(grant->scope, nullptr, false);
    g_autofree char *form =
        g_strconcat("grant_type=client_credentials", *scope ? "&scope=" : "", scope, nullptr);
    warren_http_request request = {.size = sizeof request,
                                   .timeout = REQUEST_TIMEOUT_MS,
                                   .url = grant->token_url,
                                   .login = login,
                                   .secret = secret,
                                   .authorities = grant->authorities};
    struct http_transfer *transfer = http_transfer_begin(&request, form, error);
    explicit_bzero(secret, strlen(secret));
    return transfer;
}

static usec convert_seconds(double seconds)
{
    return (usec)(CLAMP(seconds, -MAX_LIFETIME_SECONDS, MAX_LIFETIME_SECONDS) * SECOND);
}

bool jwt_get_lifetime(warren_bytes token, usec *lifetime)
{
    /* A JWT's header is a JSON object, and "eyJ" is the start of that in base64url. */
    if (token.size < 3 || memcmp(token.data, "eyJ", 3) != 0)
        return false;
    const char *end = token.data + token.size, *start = memchr(token.data, '.', token.size);
    end = start ? memchr(start + 1, '.', (size_t)(end - start - 1)) : nullptr;
    if (!end)
        return false;
    int size = (int)(end - start - 1);
    g_autofree char *claims = g_strdup_printf("%.*s%.*s", size, start + 1, -size & 3, "===");
    g_strdelimit(g_strdelimit(claims, "-", '+'), "_", '/');
    gsize decoded_size = 0;
    if (size > 1)
        g_base64_decode_inplace(claims, &decoded_size);
    json_auto_t *json = json_loadb(claims, decoded_size, 0, nullptr);
    const json_t *expiry = json_object_get(json, "exp");
    *lifetime = convert_seconds(json_number_value(expiry) - (double)g_get_real_time() / SECOND);
    return json_is_number(expiry);
}

/* expires_in does not depend on this machine's clock, so it wins. The provider has rounded the time
 * of issue down to a second. Some providers send the number as a string. */
static usec get_lifetime(const json_t *response, const char *token)
{
    const json_t *expires_in = json_object_get(response, "expires_in");
    usec lifetime =
        convert_seconds(json_is_string(expires_in)
                            ? (double)g_ascii_strtoll(json_string_value(expires_in), nullptr, 10)
                            : json_number_value(expires_in));
    if (lifetime > 0)
        return MAX(lifetime - SECOND, lifetime / 2);
    return jwt_get_lifetime(bytes_from_string(token), &lifetime) && lifetime > 0 ? lifetime
                                                                                 : DEFAULT_LIFETIME;
}

/* Only the error code is quoted, since a description could repeat the request. */
static const char *get_error_code(const json_t *response)
{
    const char *code = json_string_value(json_object_get(response, "error"));
    size_t size = code ? strspn(code, G_CSET_a_2_z "_") : 0;
    return size && size <= MAX_ERROR_CODE_SIZE && !code[size] ? code : "";
}

struct token_result token_grant_read_response(const struct token_grant *grant,
                                              const warren_http_response *response,
                                              struct arena *arena)
{
    json_auto_t *json = json_loadb(response->body.data, response->body.size, 0, nullptr);
    const char *token = json_string_value(json_object_get(json, "access_token"));
    uint32_t status = response->status;
    bool is_success = status / 100 == 2;
    struct token_result result = {.is_temporary =
                                      !status || status == 408 || status == 429 || status >= 500};
    if (is_success && token && *token) {
        result.token = arena_copy_string(arena, token);
        result.lifetime = get_lifetime(json, token);
        explicit_bzero((char *)token, strlen(token));
    } else if (!status) {
        result.error = arena_format(arena, "the identity provider %s is unavailable: %s",
                                    grant->token_url, response->error);
    } else {
        const char *detail = is_success ? "no access_token" : get_error_code(json);
        result.error =
            arena_format(arena, "the identity provider %s answered with HTTP status %u%s%s",
                         grant->token_url, status, *detail ? ": " : "", detail);
    }
    if (arena->failed)
        g_error("out of memory");
    return result;
}
