#include "handshake.h"

#include <stdio.h>
#include <stdlib.h>

#include "broker_error.h"
#include "login.h"
#include "resolver.h"
#include "table.h"
#include "tls.h"

/* Each address gets an equal part of the timeout, so an unresponsive one cannot use all of it. */
static bool connect_to_any_address(struct connection *connection,
                                   const struct connect_params *params,
                                   const struct addrinfo *first, struct error *error)
{
    unsigned count = 0;
    for (const struct addrinfo *address = first; address; address = address->ai_next)
        count++;
    for (unsigned attempt = 0; attempt < count; attempt++) {
        const struct addrinfo *address = first;
        for (unsigned skip = (params->first_address + attempt) % count; skip && address->ai_next;
             skip--)
            address = address->ai_next;
        usec now = clock_now(), deadline = now + (params->deadline - now) / (count - attempt);
        if (transport_connect(&connection->transport, address, connection->poller, deadline,
                              error)) {
            step_report_passed(params->reporter, STEP_CONNECT, "%s, port %u",
                               format_address(address).text, params->node->port);
            return true;
        }
        if (error->kind == ERROR_CANCELLED)
            return false;
    }
    return error_set(error, ERROR_TRANSIENT, "url or port", "cannot connect: %s", error->text);
}

static bool connect_socket(struct connection *connection, const struct connect_params *params,
                           struct error *error)
{
    const struct node *node = params->node;
    struct addrinfo *addresses =
        resolver_lookup(node->host, node->port, connection->poller, params->deadline, error);
    if (!addresses)
        return false;
    step_report_passed(params->reporter, STEP_RESOLVE, "%s is %s%s", node->host,
                       format_address(addresses).text, addresses->ai_next ? ", among others" : "");
    bool connected = connect_to_any_address(connection, params, addresses, error);
    freeaddrinfo(addresses);
    return connected;
}

/* Sends the protocol header and waits for connection.start. This shows that the peer is a broker,
 * and that it accepted the client certificate, which TLS 1.3 reports only after the handshake. */
static bool exchange_greeting(struct connection *connection, const struct connect_params *params,
                              struct error *error)
{
    buffer_append(&connection->out, "AMQP\0\0\x09\x01", 8);
    if (connection_wait_for_method(connection, AMQP_CONNECTION_START_METHOD, params->deadline,
                                   error))
        return true;
    if (error->kind == ERROR_TRANSIENT)
        error_set(error, ERROR_TRANSIENT, "port or tls", "received no AMQP greeting: %s",
                  error->text);
    return false;
}

static bool start_tls_and_greet(struct connection *connection, const struct connect_params *params,
                                struct error *error)
{
    const struct connection_config *broker = &params->config->broker;
    if (!broker->tls) {
        bool has_greeting = exchange_greeting(connection, params, error);
        if (has_greeting || !error->setting || strcmp(error->setting, "tls") != 0)
            step_report_skipped(params->reporter, STEP_TLS, "tls is off");
        return has_greeting;
    }

    struct tls *tls = tls_new(broker, params->event_queue, connection->poller, error);
    connection->transport.tls = tls;
    if (!tls)
        return false;
    if (!tls_handshake(tls, connection->transport.fd, params->node->server_name, connection->poller,
                       params->deadline, error)) {
        if (error->kind == ERROR_TRANSIENT)
            error_set(error, ERROR_TRANSIENT, "tls or port", "no TLS handshake: %s", error->text);
        return false;
    }
    char description[512];
    tls_describe(tls, description, sizeof description);
    if (!exchange_greeting(connection, params, error))
        return false;
    step_report_passed(params->reporter, STEP_TLS, "%s", description);
    return true;
}

static void store_server_version(struct connection *connection,
                                 const amqp_connection_start_t *start, struct arena *arena)
{
    warren_fields properties;
    table_to_fields(&start->server_properties, arena, &properties);
    warren_bytes version = fields_get_bytes(properties, "version");
    snprintf(connection->server, sizeof connection->server, "%.*s %.*s",
             BYTES_ARGUMENTS(fields_get_bytes(properties, "product")), BYTES_ARGUMENTS(version));
    const char *text = arena_copy(arena, version.data, version.size);
    char *rest = "";
    connection->server_major = text ? (int)strtol(text, &rest, 10) : 0;
    connection->server_minor = *rest == '.' ? (int)strtol(rest + 1, nullptr, 10) : 0;
    connection->assembler.has_acquired_count = connection_is_server_at_least(connection, 4, 3);
}

static bool describe_client(const struct connect_params *params, struct arena *arena,
                            amqp_table_t *table, struct error *error)
{
    const char *flow = params->config->name;
    const char *name = arena_format(arena, "%s (%s)", *flow ? flow : "warren", params->purpose);
    warren_value true_value = value_from_integer(WARREN_BOOLEAN, true);
    warren_field capabilities[] = {
        make_field("authentication_failure_close", true_value),
        make_field("basic.nack", true_value),
        make_field("connection.blocked", true_value),
        make_field("consumer_cancel_notify", true_value),
        make_field("publisher_confirms", true_value),
    };
    warren_field properties[] = {
        make_field("product", value_from_text(bytes_from_string("warren"))),
        make_field("version", value_from_text(bytes_from_string(PACKAGE_VERSION))),
        make_field("connection_name", value_from_text(bytes_from_string(name ? name : ""))),
        make_field("capabilities", value_from_fields(capabilities, LENGTH(capabilities))),
    };
    return table_from_fields((warren_fields){.items = properties, .count = LENGTH(properties)},
                             arena, table, error);
}

static bool build_sasl_response(struct connection *connection, const struct connect_params *params,
                                struct credential *credential, amqp_connection_start_ok_t *start_ok,
                                struct error *error)
{
    const struct connection_config *broker = &params->config->broker;
    connection->login[0] = '\0';
    if (broker->auth == AUTH_CERTIFICATE) {
        start_ok->mechanism = amqp_cstring_bytes("EXTERNAL");
        start_ok->response = amqp_cstring_bytes("");
        return true;
    }
    if (!login_load(broker, params->event_queue, connection->poller, params->deadline, credential,
                    error))
        return false;
    if (!credential->is_token)
        snprintf(connection->login, sizeof connection->login, "%s", credential->login.data);
    char *response =
        arena_format(&credential->arena, "%c%.*s%c%.*s", 0, BYTES_ARGUMENTS(credential->login), 0,
                     BYTES_ARGUMENTS(credential->secret));
    start_ok->mechanism = amqp_cstring_bytes("PLAIN");
    start_ok->response = (amqp_bytes_t){.len = credential->login.size + credential->secret.size + 2,
                                        .bytes = response};
    if (!response)
        return error_set_no_memory(error);
    return true;
}

static bool fail_login(const struct connection_config *broker, const struct credential *credential,
                       const char *user, struct error *error)
{
    static const char *const auth_settings[] = {[AUTH_PASSWORD] = "login or password",
                                                [AUTH_CREDENTIAL] = "credential",
                                                [AUTH_CERTIFICATE] = "keystore"};
    const char *setting = auth_settings[broker->auth];
    /* The login must fit one frame, together with the client's properties. */
    enum { MAX_SAFE_SECRET_SIZE = AMQP_FRAME_MIN_SIZE - 512 };
    if (error->code == AMQP_ACCESS_REFUSED && credential->is_token &&
        credential->expiry <= clock_now())
        return error_set(error, ERROR_TRANSIENT, setting,
                         "the token of the credential \"%s\" has expired", broker->credential);
    if (error->code == AMQP_ACCESS_REFUSED)
        return error_set(
            error, ERROR_PERMANENT, setting, "the broker refused the login of %s%s", user,
            strcmp(user, "guest") == 0 ? ", who by default may log in only from localhost" : "");
    if (error->kind != ERROR_CANCELLED && credential->secret.size > MAX_SAFE_SECRET_SIZE)
        error_set(error, error->kind, setting,
                  "%s; the %s has %ju bytes, which is probably too long for the broker's "
                  "initial_frame_max",
                  error->text, credential->is_token ? "token" : "password",
                  (uintmax_t)credential->secret.size);
    return false;
}

static bool log_in(struct connection *connection, const struct connect_params *params,
                   struct credential *credential, struct error *error)
{
    const amqp_connection_start_t *start = connection->awaited.decoded;
    amqp_connection_start_ok_t start_ok = {.locale = amqp_cstring_bytes("en_US")};
    store_server_version(connection, start, &credential->arena);
    if (!describe_client(params, &credential->arena, &start_ok.client_properties, error) ||
        !build_sasl_response(connection, params, credential, &start_ok, error))
        return false;
    if (!memmem(start->mechanisms.bytes, start->mechanisms.len, start_ok.mechanism.bytes,
                start_ok.mechanism.len))
        return error_set(error, ERROR_PERMANENT, "auth", "the broker offers no %s login, only %.*s",
                         (const char *)start_ok.mechanism.bytes,
                         BYTES_ARGUMENTS(from_amqp(start->mechanisms)));

    frames_put_method(&connection->out, 0, AMQP_CONNECTION_START_OK_METHOD, &start_ok);
    size_t written = connection->out.end;
    const char *user = *connection->login     ? connection->login
                       : credential->is_token ? "the token's subject"
                                              : "the client certificate";
    if (!connection_wait_for_method(connection, AMQP_CONNECTION_TUNE_METHOD, params->deadline,
                                    error))
        return fail_login(&params->config->broker, credential, user, error);
    explicit_bzero(connection->out.bytes, MIN(written, connection->out.capacity));
    step_report_passed(params->reporter, STEP_LOGIN, "as %s, to %s", user, connection->server);
    return true;
}

/* A limit of 0 means none. */
static uint32_t get_lower_limit(uint32_t first, uint32_t second)
{
    return first && second ? MIN(first, second) : MAX(first, second);
}

static bool open_vhost(struct connection *connection, const struct connect_params *params,
                       struct error *error)
{
    const struct connection_config *broker = &params->config->broker;
    const amqp_connection_tune_t *tune = connection->awaited.decoded;
    uint32_t frame_max =
        get_lower_limit(get_lower_limit(tune->frame_max, broker->frame_max), FRAME_MAX);
    uint16_t channel_max = (uint16_t)get_lower_limit(tune->channel_max, broker->channel_max);
    connection->frame_max = MAX(frame_max, AMQP_FRAME_MIN_SIZE);
    connection->heartbeat = broker->heartbeat;
    connection->channel_max = channel_max ? channel_max : UINT16_MAX;
    frames_put_method(
        &connection->out, 0, AMQP_CONNECTION_TUNE_OK_METHOD,
        &(amqp_connection_tune_ok_t){.channel_max = channel_max,
                                     .frame_max = connection->frame_max,
                                     .heartbeat = (uint16_t)(broker->heartbeat / SECOND)});
    frames_put_method(&connection->out, 0, AMQP_CONNECTION_OPEN_METHOD,
                      &(amqp_connection_open_t){.virtual_host = amqp_cstring_bytes(broker->vhost),
                                                .capabilities = amqp_cstring_bytes(""),
                                                .insist = 0});
    if (connection_wait_for_method(connection, AMQP_CONNECTION_OPEN_OK_METHOD, params->deadline,
                                   error)) {
        step_report_passed(params->reporter, STEP_VHOST, "%s", broker->vhost);
        connection->logged_in = true;
        return true;
    }
    if (broker_error_is_missing_vhost(error))
        error_set(error, ERROR_PERMANENT, "vhost", "the virtual host \"%s\" does not exist",
                  broker->vhost);
    else if (broker_error_is_vhost_denied(error))
        error_set(error, ERROR_PERMANENT, "vhost or login",
                  "this user has no permission on the virtual host \"%s\"", broker->vhost);
    return false;
}

bool connection_open(struct connection *connection, const struct connect_params *params,
                     struct error *error)
{
    [[gnu::cleanup(credential_release)]] struct credential credential = {};
    connection->peer = params->node->label;
    if (connect_socket(connection, params, error) &&
        start_tls_and_greet(connection, params, error) &&
        log_in(connection, params, &credential, error) && open_vhost(connection, params, error)) {
        if (credential.is_token)
            token_renewer_start(&connection->renewer, params->event_queue,
                                &connection->poller->notifier, params->config->broker.credential,
                                &credential);
        return true;
    }
    connection_abort(connection);
    return error_set(error, error->kind, error->setting, "%s: %s", connection->peer, error->text);
}
