#include "config.h"

#include <curl/curl.h>
#include <strings.h>

#include "connector.h"
#include "dialogs.h"
#include "queued_output.h"
#include "template.h"

/* Returns SCHEME://HOST:PORT, or null if `url` is not an HTTP URL. */
static const char *format_server(const char *url, struct arena *arena)
{
    CURLU *parsed = curl_url();
    char *scheme = nullptr, *host = nullptr, *port = nullptr;
    bool is_valid = parsed && !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
                    !curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) &&
                    !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
                    !curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    const char *server = is_valid ? arena_format(arena, "%s://%s:%s", scheme, host, port) : nullptr;
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return server;
}

static void read_url(struct config *config, struct settings *settings)
{
    const char *url = config->url = settings_get_text(settings, "url");
    if (!url || settings_find(settings, "url")->has_error)
        return;
    config->is_tls = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!config->is_tls && strncasecmp(url, "http://", strlen("http://")) != 0) {
        settings_reject(settings, "url", nullptr, "must start with http:// or https://");
        return;
    }
    const char *authority = strstr(url, "://") + strlen("://"), *variable = strstr(url, "${");
    size_t authority_size = strcspn(authority, "/?#");
    if (!authority_size || (variable && variable < authority + authority_size)) {
        settings_reject(
            settings, "url", nullptr,
            "must name a fixed host; a variable may stand only in the path or the query");
        return;
    }
    const char *fixed_part =
        arena_copy(&settings->arena, url, variable ? (size_t)(variable - url) : strlen(url));
    config->server = fixed_part ? format_server(fixed_part, &settings->arena) : nullptr;
    if (!config->server)
        settings_reject(settings, "url", nullptr,
                        "is not a valid URL; special characters must be percent-encoded");
    else if (config->credential && memchr(authority, '@', authority_size))
        settings_reject(settings, "credential", nullptr,
                        "would be ignored, as the url has a login");
}

static void check_header(struct settings *settings, const warren_field *header)
{
    static const char token_characters[] =
        "!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const char *name = header->name.data;
    const warren_value *value = &header->value;
    if (strspn(name, token_characters) != header->name.size)
        settings_reject(settings, "header", nullptr, "\"%.80s\" is not the name of an HTTP header",
                        name);
    else if (strcasecmp(name, "Content-Length") == 0 || strcasecmp(name, "Transfer-Encoding") == 0)
        settings_reject(settings, "header", nullptr, "%s follows from the body, and cannot be set",
                        name);
    else if (value_has_fields(value))
        settings_reject(settings, "header", nullptr, "%s cannot be a table or an array", name);
    else if (value_has_bytes(value) &&
             strcspn(value->as.bytes.data, "\r\n") != value->as.bytes.size)
        settings_reject(settings, "header", nullptr, "the value of %s must be one line", name);
}

static const char *read_method(struct settings *settings)
{
    const char *text = settings_get_text(settings, "method");
    char *method = arena_copy_string(&settings->arena, text ? text : "");
    for (char *letter = method; letter && *letter; letter++)
        *letter = (char)(*letter - 'a' + 'A');
    return method;
}

uint32_t config_load(struct config *config, const warren_config *host_config,
                     const warren_host *host)
{
    warren_config full_config;
    struct settings *settings = &config->settings;
    *config = (struct config){};
    uint32_t status = output_settings_load(settings, "http", dialogs_describe, host_config, host,
                                           &full_config, &config->host);
    if (status == WARREN_ERROR)
        return status;

    config->is_one_shot = full_config.flags & WARREN_ONE_SHOT;
    config->method = read_method(settings);
    config->headers = settings_find(settings, "header")->table;
    config->credential = settings_get_text(settings, "credential");
    config->certificates = certificate_config_read(settings);
    config->timeout = settings_get_number(settings, "timeout");
    read_url(config, settings);
    for (uint64_t i = 0; i < config->headers.count; i++)
        check_header(settings, &config->headers.items[i]);
    return settings->arena.failed ? host_log_error(&config->host, "out of memory")
                                  : settings->status;
}

void config_release(struct config *config)
{
    settings_release(&config->settings);
}
