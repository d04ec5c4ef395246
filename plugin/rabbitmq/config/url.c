#include "url.h"

#include <arpa/inet.h>
#include <libxml/uri.h>
#include <string.h>
#include <strings.h>

#include "name_suggestion.h"

static bool reject_url(struct error *error, const char *reason)
{
    return error_set(error, ERROR_PERMANENT, "url", "%s", reason);
}

static const char *percent_decode(struct arena *arena, const char *text, size_t size)
{
    char *copy = arena_copy(arena, text, size);
    return copy && size ? xmlURIUnescapeString(text, (int)size, copy) : copy;
}

const char *const url_parameter_names[URL_PARAMETER_COUNT] = {
    [URL_HEARTBEAT] = "heartbeat",
    [URL_CONNECTION_TIMEOUT] = "connection_timeout",
    [URL_FRAME_MAX] = "frame_max",
    [URL_CHANNEL_MAX] = "channel_max",
    [URL_AUTH_MECHANISM] = "auth_mechanism",
    [URL_CACERTFILE] = "cacertfile",
    [URL_CERTFILE] = "certfile",
    [URL_KEYFILE] = "keyfile",
    [URL_SERVER_NAME] = "server_name_indication",
    [URL_DEPTH] = "depth",
};

static bool read_parameter(const char *name, const char *value, struct url *url,
                           struct error *error)
{
    bool is_verify = strcmp(name, "verify") == 0;
    if ((is_verify && strcmp(value, "verify_peer") != 0) ||
        (strcmp(name, url_parameter_names[URL_SERVER_NAME]) == 0 && strcmp(value, "disable") == 0))
        return error_set(error, ERROR_PERMANENT, "url",
                         "the parameter %s=%.40s is refused: the broker's certificate is always "
                         "verified. To trust your own authority, give truststore",
                         name, value);
    /* fail_if_no_peer_cert has an effect only on a server. */
    if (is_verify || strcmp(name, "fail_if_no_peer_cert") == 0)
        return true;
    if (strcmp(name, "password") == 0)
        return reject_url(error, "the parameter password would not be kept secret: store the "
                                 "key's passphrase as a credential, and give keystore-credential");
    struct name_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < URL_PARAMETER_COUNT; i++) {
        name_suggestion_consider(&suggestion, url_parameter_names[i]);
        if (strcmp(name, url_parameter_names[i]) != 0)
            continue;
        /* auth_mechanism may be repeated, in order of preference. */
        if (url->parameters[i] && i != URL_AUTH_MECHANISM)
            return error_set(error, ERROR_PERMANENT, "url", "the parameter %s is given twice",
                             name);
        url->parameters[i] = url->parameters[i] ? url->parameters[i] : value;
        return true;
    }
    return error_set(
        error, ERROR_PERMANENT, "url",
        "the parameter %.40s would be ignored: RabbitMQ's URIs have no such parameter%s%s%s", name,
        suggestion.best ? "; did you mean " : "", suggestion.best ? suggestion.best : "",
        suggestion.best ? "?" : "");
}

static bool read_query(const char *query, struct arena *arena, struct url *url, struct error *error)
{
    for (const char *position = query; position && *position; position += strspn(position, "&")) {
        size_t name_size = strcspn(position, "=&"), pair_size = strcspn(position, "&");
        size_t value_offset = MIN(name_size + 1, pair_size);
        const char *name = percent_decode(arena, position, name_size);
        const char *value =
            percent_decode(arena, position + value_offset, pair_size - value_offset);
        if (!name || !value)
            return error_set_no_memory(error);
        if (pair_size && !read_parameter(name, value, url, error))
            return false;
        position += pair_size;
    }
    return true;
}

static bool read_parts(const xmlURI *uri, struct arena *arena, struct url *url, struct error *error)
{
    if (uri->user) {
        size_t login = strcspn(uri->user, ":");
        url->login = percent_decode(arena, uri->user, login);
        if (uri->user[login])
            url->password =
                percent_decode(arena, uri->user + login + 1, strlen(uri->user + login + 1));
    }
    if (!uri->server || !*uri->server)
        return reject_url(error, "names no host");
    size_t bracket = uri->server[0] == '[';
    url->host = percent_decode(arena, uri->server + bracket, strlen(uri->server) - 2 * bracket);
    if (uri->port > 0)
        url->port = arena_format(arena, "%d", uri->port);

    const char *vhost = uri->path && *uri->path ? uri->path + 1 : "";
    if (strcmp(vhost, "/") != 0 && strchr(vhost, '/'))
        return reject_url(error, "has a slash in its virtual host: write it as %2F");
    if (*vhost)
        url->vhost = percent_decode(arena, vhost, strlen(vhost));
    if (uri->fragment)
        return reject_url(error, "holds a #: write it as %23");
    return read_query(uri->query_raw, arena, url, error);
}

static bool has_amqp_scheme(const char *text)
{
    return strncasecmp(text, "amqp://", 7) == 0 || strncasecmp(text, "amqps://", 8) == 0;
}

size_t url_find_end(const char *text, const char **rest)
{
    /* A comma may be part of a password, so it ends a URI only before the next scheme. */
    bool is_host_list = !strpbrk(text, "/@");
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++) {
        *rest = comma + 1 + strspn(comma + 1, " \t\r\n");
        if (is_host_list || has_amqp_scheme(*rest))
            return (size_t)(comma - text);
    }
    *rest = nullptr;
    return strlen(text);
}

bool url_split(const char *text, struct arena *arena, struct url *url, struct error *error)
{
    *url = (struct url){};
    struct in6_addr address;
    if (inet_pton(AF_INET6, text, &address) == 1) {
        url->host = text;
        return true;
    }

    const char *rest = strstr(text, "://");
    if (rest && !has_amqp_scheme(text))
        return reject_url(error, "must start with amqp:// or amqps://, or be a host name");
    if (rest)
        url->tls = rest - text == 5 ? "true" : "false";
    rest = rest ? rest + 3 : text;

    /* Otherwise a part of the password would be parsed as the host, and shown in errors. */
    const char *last_at = strrchr(rest, '@'), *host = last_at ? last_at + 1 : rest;
    if (last_at && rest + strcspn(rest, "/?#@") < last_at)
        return reject_url(error, "must write @ / ? # in a login, password or virtual host as "
                                 "%40 %2F %3F %23");
    if (strstr(rest, "%00"))
        return reject_url(error, "holds a NUL byte");
    if (memchr(host, ',', strcspn(host, "/?")))
        return reject_url(
            error, "names several hosts: repeat url for each, or join whole URIs with commas");
    const char *port = memrchr(host, ':', strcspn(host, "/?"));
    if (port && port[1] == '0' && !strchr(port, ']'))
        return reject_url(error, "has a port that starts with 0");

    const char *uri_text = arena_format(arena, "amqp://%s", rest);
    xmlURI *uri = uri_text ? xmlParseURIRaw(uri_text, 1) : nullptr;
    if (!uri)
        return reject_url(error,
                          "is not a host name or a URI such as amqp://user:password@host:5672/"
                          "vhost; special characters must be percent-encoded");
    bool is_valid = read_parts(uri, arena, url, error);
    if (uri->user)
        explicit_bzero(uri->user, strlen(uri->user));
    xmlFreeURI(uri);
    if (is_valid && arena->failed)
        return error_set_no_memory(error);
    return is_valid;
}
