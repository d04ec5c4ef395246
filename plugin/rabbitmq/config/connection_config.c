#include "connection_config.h"

#include <libxml/uri.h>
#include <string.h>
#include <strings.h>

#include "parse.h"
#include "url.h"

/* RabbitMQ 4 resets a connection that asks for smaller frames. An input needs two channels. */
enum { MIN_FRAME_MAX = 8192, MIN_CHANNEL_MAX = 2 };

/* One URL, and the value of the setting that it is part of. */
struct parsed_url {
    struct url url;
    const struct setting_item *item;
};

/* A value that either its own setting or a url can give. */
struct merged_setting {
    const char *name;
    struct setting_value value;
    bool is_fixed; /* by the user, in the setting or an earlier url */
};

static struct merged_setting read_merged_setting(const struct settings *settings, const char *name)
{
    const struct setting *setting = settings_find(settings, name);
    struct setting_value value = setting->items ? setting->items->value : (struct setting_value){};
    return (struct merged_setting){
        .name = name, .value = value, .is_fixed = setting->given && !setting->has_error};
}

static bool setting_values_equal(const struct setting_definition *field, struct setting_value a,
                                 struct setting_value b)
{
    return field->type == SETTING_TEXT ? a.text && strcmp(a.text, b.text) == 0
                                       : a.number == b.number;
}

static void merge_url_value(struct settings *settings, const struct setting_item *url,
                            struct merged_setting *merged, const char *text)
{
    const struct setting_definition *field = settings_find(settings, merged->name)->field;
    struct setting_value value;
    struct error error;
    if (!text)
        return;
    if (!setting_value_parse(field, text, &value, &error)) {
        settings_reject(settings, "url", url, "its %s: %s", merged->name, error.text);
    } else if (!merged->is_fixed || setting_values_equal(field, merged->value, value)) {
        merged->value = value;
        merged->is_fixed = true;
    } else if (settings_is_given(settings, merged->name)) {
        settings_reject(settings, merged->name, nullptr, "disagrees with the url, which has %s",
                        field->secret ? "another value" : text);
    } else {
        settings_reject(settings, "url", url, "disagrees with an earlier url on %s", merged->name);
    }
}

static void read_node(struct settings *settings, const struct parsed_url *parsed,
                      bool has_url_without_port, struct node *node)
{
    const struct url *url = &parsed->url;
    struct merged_setting port = read_merged_setting(settings, "port");
    port.is_fixed &= !has_url_without_port;
    merge_url_value(settings, parsed->item, &port, url->port);
    node->host = url->host;
    node->server_name =
        url->parameters[URL_SERVER_NAME] ? url->parameters[URL_SERVER_NAME] : url->host;
    node->port = (uint16_t)port.value.number;
    node->label = arena_format(&settings->arena, strchr(url->host, ':') ? "[%s]:%u" : "%s:%u",
                               url->host, node->port);
}

/* ---- Query parameters ---- */

/* Returns the parameter's value, or -1 if it is absent or invalid. */
static int64_t read_number_parameter(struct settings *settings, const struct parsed_url *parsed,
                                     enum url_parameter parameter, int64_t max)
{
    const char *text = parsed->url.parameters[parameter];
    int64_t number;
    if (!text)
        return -1;
    if (parse_integer(text, &number) && number >= 0 && number <= max)
        return number;
    settings_reject(settings, "url", parsed->item, "its %s is not a whole number from 0 to %jd",
                    url_parameter_names[parameter], (intmax_t)max);
    return -1;
}

static void read_limits(struct connection_config *broker, struct settings *settings,
                        const struct parsed_url *parsed)
{
    int64_t frame_max = read_number_parameter(settings, parsed, URL_FRAME_MAX, UINT32_MAX);
    int64_t channel_max = read_number_parameter(settings, parsed, URL_CHANNEL_MAX, UINT16_MAX);
    int64_t depth = read_number_parameter(settings, parsed, URL_DEPTH, UINT8_MAX);
    if (frame_max > 0)
        broker->frame_max = (uint32_t)MAX(frame_max, MIN_FRAME_MAX);
    if (channel_max > 0)
        broker->channel_max = (uint32_t)MAX(channel_max, MIN_CHANNEL_MAX);
    if (depth >= 0)
        broker->verify_depth = (int)depth;
}

static void read_auth_mechanism(struct connection_config *broker, struct settings *settings,
                                const struct parsed_url *parsed)
{
    const char *mechanism = parsed->url.parameters[URL_AUTH_MECHANISM];
    if (!mechanism)
        return;
    bool is_external = strcasecmp(mechanism, "external") == 0;
    bool has_login = settings_is_given(settings, "login") ||
                     settings_is_given(settings, "password") ||
                     settings_is_given(settings, "credential");
    if (!is_external && strcasecmp(mechanism, "plain") != 0 &&
        strcasecmp(mechanism, "amqplain") != 0)
        settings_reject(settings, "url", parsed->item,
                        "its auth_mechanism is not plain, amqplain or external");
    else if (is_external && !has_login && !settings_is_given(settings, "auth"))
        broker->auth = AUTH_CERTIFICATE;
    else if (is_external != (broker->auth == AUTH_CERTIFICATE))
        settings_reject(settings, "url", parsed->item,
                        "its auth_mechanism disagrees with auth, which is %s",
                        settings_get_text(settings, "auth"));
}

static void reject_tls_parameters(struct settings *settings, const struct parsed_url *parsed)
{
    for (size_t i = URL_CACERTFILE; i < URL_PARAMETER_COUNT; i++)
        if (parsed->url.parameters[i])
            settings_reject(settings, "url", parsed->item,
                            "its %s would be ignored without TLS: use amqps://",
                            url_parameter_names[i]);
}

/* ---- URLs ---- */

/* Returns the number of URLs, or 0 after an error. With a null `urls`, it only counts them. */
static size_t parse_urls(struct settings *settings, struct parsed_url *urls)
{
    size_t count = 0;
    for (const struct setting_item *item = settings_find(settings, "url")->items; item;
         item = item->next)
        for (const char *text = item->value.text, *rest; text; text = rest, count++) {
            size_t size = url_find_end(text, &rest);
            if (!urls)
                continue;
            struct error error;
            const char *copy = arena_copy(&settings->arena, text, size);
            if (!copy)
                return 0;
            urls[count].item = item;
            if (!url_split(copy, &settings->arena, &urls[count].url, &error)) {
                settings_reject(settings, "url", item, "%s", error.text);
                return 0;
            }
        }
    return count;
}

/* Returns the value of the setting `name`, or the one that the URLs have at `offset` in struct url.
 * `unit` is appended to that. */
static struct setting_value merge_setting(struct settings *settings, const struct parsed_url *urls,
                                          size_t count, const char *name, size_t offset,
                                          const char *unit)
{
    struct merged_setting merged = read_merged_setting(settings, name);
    for (size_t i = 0; i < count; i++) {
        const char *text = *(const char *const *)((const char *)&urls[i].url + offset);
        if (text && *unit)
            text = arena_format(&settings->arena, "%s%s", text, unit);
        merge_url_value(settings, urls[i].item, &merged, text);
    }
    return merged.value;
}

static void read_urls(struct connection_config *broker, struct settings *settings)
{
    size_t count = broker->node_count = parse_urls(settings, nullptr);
    broker->nodes = arena_alloc(&settings->arena, count, sizeof *broker->nodes);
    struct parsed_url *urls = arena_alloc(&settings->arena, count, sizeof *urls);
    if (!broker->nodes || !urls || !parse_urls(settings, urls))
        return;

    bool has_url_without_port = false;
    for (size_t i = 0; i < count; i++)
        has_url_without_port |= !urls[i].url.port;
    for (size_t i = 0; i < count; i++) {
        read_auth_mechanism(broker, settings, &urls[i]);
        if (urls[i].url.login && broker->auth != AUTH_PASSWORD)
            settings_reject(settings, "url", urls[i].item,
                            "its login would be ignored, as auth is %s",
                            broker->auth == AUTH_CERTIFICATE ? "certificate" : "credential");
        read_node(settings, &urls[i], has_url_without_port, &broker->nodes[i]);
        read_limits(broker, settings, &urls[i]);
    }

#define MERGE(name, member, unit)                                                                  \
    merge_setting(settings, urls, count, name, offsetof(struct url, member), unit)
    broker->tls = MERGE("tls", tls, "").number;
    broker->vhost = MERGE("vhost", vhost, "").text;
    broker->login = MERGE("login", login, "").text;
    broker->password = MERGE("password", password, "").text;
    broker->heartbeat = MERGE("heartbeat", parameters[URL_HEARTBEAT], "s").number;
    broker->connect_timeout =
        MERGE("connect-timeout", parameters[URL_CONNECTION_TIMEOUT], "ms").number;
    broker->certificates.truststore.path = MERGE("truststore", parameters[URL_CACERTFILE], "").text;
    broker->certificates.keystore.path = MERGE("keystore", parameters[URL_CERTFILE], "").text;
    broker->certificates.keystore.key_path =
        MERGE("keystore-key", parameters[URL_KEYFILE], "").text;
#undef MERGE
    for (size_t i = 0; i < count && !broker->tls; i++)
        reject_tls_parameters(settings, &urls[i]);
}

/* ---- The management API ---- */

static const char *find_management_url_error(const xmlURI *uri, bool needs_tls)
{
    bool is_https = uri && uri->scheme && strcasecmp(uri->scheme, "https") == 0;
    if (!uri || !uri->server ||
        !(is_https || (uri->scheme && strcasecmp(uri->scheme, "http") == 0)))
        return "must be a URL such as https://broker:15671";
    if (uri->user || uri->query_raw || uri->fragment)
        return "may have no login, query or fragment; it is sent the login of the connection";
    if (needs_tls && !is_https)
        return "must start with https://, since the login is otherwise sent only over TLS";
    return nullptr;
}

static void read_management_url(struct connection_config *broker, struct settings *settings)
{
    const char *text = settings_get_text(settings, "management-url");
    if (!text || !*text)
        return;
    xmlURI *uri = xmlParseURIRaw(text, 1);
    const char *reason = broker->auth == AUTH_CERTIFICATE
                             ? "needs a password or a token, and auth is certificate"
                             : find_management_url_error(uri, broker->tls);
    xmlFreeURI(uri);
    if (reason)
        settings_reject(settings, "management-url", nullptr, "%s", reason);
    size_t size = strlen(text);
    while (size && text[size - 1] == '/')
        size--;
    if (size >= strlen("/api") && memcmp(text + size - strlen("/api"), "/api", strlen("/api")) == 0)
        size -= strlen("/api");
    broker->management_url = arena_copy(&settings->arena, text, size);
}

void connection_config_read(struct connection_config *broker, struct settings *settings)
{
    *broker = (struct connection_config){
        .certificates = certificate_config_read(settings),
        .auth = settings_equal(settings, "auth", "credential")    ? AUTH_CREDENTIAL
                : settings_equal(settings, "auth", "certificate") ? AUTH_CERTIFICATE
                                                                  : AUTH_PASSWORD,
        .credential = settings_get_text(settings, "credential"),
        .confirm_timeout = settings_get_number(settings, "confirm-timeout"),
        .reconnect = settings_get_number(settings, "reconnect"),
        .verify_depth = -1,
    };
    read_urls(broker, settings);
    read_management_url(broker, settings);
    if (broker->heartbeat % SECOND)
        settings_reject(settings, "heartbeat", nullptr, "must be whole seconds");
    if (broker->auth == AUTH_CERTIFICATE && !broker->certificates.keystore.path &&
        !settings_is_given(settings, "keystore") &&
        !settings_is_given(settings, "keystore-credential"))
        settings_reject(settings, "auth", nullptr, "certificate needs TLS and a keystore");
    if (broker->certificates.keystore.key_path && !broker->certificates.keystore.path &&
        !broker->certificates.keystore.credential)
        settings_reject(settings, "url", nullptr, "its keyfile needs a certfile");
}
