#include "connect.h"

#include <poll.h>
#include <string.h>

#include "resolver.h"

struct attempt {
    struct database *database;
    const struct config *config;
    const char *login, *password;
    enum step step;
};

/* ---- Errors ---- */

/* While connecting, libpq offers the server's code only inside a verbose message, which reads
 * `connection to ... failed: FATAL:  28P01: password authentication failed`. */
static const char *find_sqlstate(const char *text)
{
    const char *found = strstr(text, ":  ");
    if (!found || strspn(found + 3, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") != 5)
        return nullptr;
    return strncmp(found + 8, ": ", 2) == 0 ? found + 3 : nullptr;
}

static bool fail_step(struct attempt *attempt, enum step step, enum error_kind kind,
                      const char *text, struct error *error)
{
    const char *const step_settings[STEP_COUNT] = {
        [STEP_CONNECT] = "host or port",
        [STEP_TLS] = "tls or truststore",
        [STEP_LOGIN] = attempt->config->credential ? "credential" : "login or password",
        [STEP_DATABASE] = "database",
    };
    attempt->step = step;
    return error_set(error, kind, step_settings[step], "%.*s", (int)strcspn(text, "\n"), text);
}

static bool classify_connect_error(struct attempt *attempt, struct error *error)
{
    const PGconn *connection = attempt->database->connection;
    const char *text = PQerrorMessage(connection), *sqlstate = find_sqlstate(text);
    if (PQconnectionNeedsPassword(connection))
        return fail_step(attempt, STEP_LOGIN, ERROR_PERMANENT, "the server requires a password",
                         error);
    if (!sqlstate) {
        /* A handshake may also fail because the server is going down. */
        bool is_rejected = attempt->step == STEP_TLS &&
                           (strstr(text, "certificate") || strstr(text, "not support SSL"));
        return fail_step(attempt, attempt->step, is_rejected ? ERROR_PERMANENT : ERROR_TRANSIENT,
                         text, error);
    }
    const char *reason = sqlstate + strlen("28P01: ");
    if (strncmp(sqlstate, "28", 2) == 0)
        return fail_step(attempt, STEP_LOGIN, ERROR_PERMANENT, reason, error);
    if (strncmp(sqlstate, "3D", 2) == 0 || strncmp(sqlstate, "42", 2) == 0)
        return fail_step(attempt, STEP_DATABASE, ERROR_PERMANENT, reason, error);

    /* The server is starting, stopping or at its connection limit, so no setting is the cause. */
    fail_step(attempt, STEP_LOGIN, ERROR_TRANSIENT, reason, error);
    error->setting = nullptr;
    return false;
}

/* ---- Connecting ---- */

/* libpq's default notice processor prints to stderr. */
static void ignore_notice(void *, const char *)
{
}

static PGconn *start_connection(const struct attempt *attempt, const char *address)
{
    const struct config *config = attempt->config;
    const char *const options[][2] = {
        {"host", config->server},
        {"hostaddr", address},
        {"port", config->port},
        {"dbname", config->database},
        {"user", attempt->login},
        {"password", attempt->password},
        {"passfile", "/dev/null/none"}, /* libpq prints warnings about ~/.pgpass */
        {"sslmode", config->truststore ? "verify-full" : "disable"},
        {"sslrootcert", config->truststore},
        {"gssencmode", "disable"}, /* its ticket lookup blocks */
        {"client_encoding", "UTF8"},
        {"application_name", config->name},
    };
    const char *names[LENGTH(options) + 1] = {}, *values[LENGTH(options) + 1] = {};
    for (size_t i = 0; i < LENGTH(options); i++) {
        names[i] = options[i][0];
        values[i] = options[i][1];
    }
    return PQconnectStartParams(names, values, false);
}

/* `address` is null for a Unix socket. */
static bool connect_to_address(struct attempt *attempt, const char *address, usec deadline,
                               struct error *error)
{
    struct database *database = attempt->database;
    database_close(database);
    attempt->step = STEP_CONNECT;
    PGconn *connection = database->connection = start_connection(attempt, address);
    if (!connection)
        return error_set_no_memory(error);
    PQsetNoticeProcessor(connection, ignore_notice, nullptr);
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);

    PostgresPollingStatusType target = PGRES_POLLING_WRITING;
    for (; target != PGRES_POLLING_OK; target = PQconnectPoll(connection)) {
        if (PQstatus(connection) == CONNECTION_BAD)
            return classify_connect_error(attempt, error);
        if (PQstatus(connection) == CONNECTION_SSL_STARTUP)
            attempt->step = STEP_TLS;
        if (!poller_wait_for_fd(database->poller, PQsocket(connection),
                                target == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline,
                                error))
            return fail_step(attempt, attempt->step, error->kind, error->text, error);
    }
    PQsetErrorVerbosity(connection, PQERRORS_DEFAULT);
    database->is_crate = PQparameterStatus(connection, "crate_version") != nullptr;
    if (PQsetnonblocking(connection, true) != 0 || !PQenterPipelineMode(connection))
        return classify_connect_error(attempt, error);
    return true;
}

/* libpq's name lookup blocks, and libpq would spend the whole timeout on the first address. */
static bool connect_by_name(struct attempt *attempt, struct error *error)
{
    struct database *database = attempt->database;
    struct addrinfo *addresses =
        resolver_lookup(attempt->config->server, 0, database->poller, database->deadline, error);
    if (!addresses) {
        error->setting = "host";
        return false;
    }
    usec remaining_count = 0;
    for (const struct addrinfo *entry = addresses; entry; entry = entry->ai_next)
        remaining_count++;

    bool is_connected = false;
    for (const struct addrinfo *entry = addresses; remaining_count;
         entry = entry->ai_next, remaining_count--) {
        usec now = clock_now(), deadline = now + (database->deadline - now) / remaining_count;
        struct address_text address = format_address(entry);
        is_connected = connect_to_address(attempt, address.text, deadline, error);
        if (is_connected || error->kind != ERROR_TRANSIENT || !entry->ai_next)
            break;
    }
    freeaddrinfo(addresses);
    return is_connected;
}

static bool look_up_login(struct attempt *attempt, struct event_queue *event_queue,
                          struct credential *credential, struct error *error)
{
    const char *name = attempt->config->credential;
    if (!event_queue_lookup_credential(event_queue, attempt->database->poller, "credential", name,
                                       attempt->database->deadline, credential, error))
        return false;
    attempt->login = credential->login.data;
    attempt->password = credential->secret.data;
    if (!credential->login.size)
        return error_set(error, ERROR_PERMANENT, "credential",
                         "the credential \"%s\" holds no login", name);
    return true;
}

bool database_connect(struct database *database, const struct config *config,
                      struct event_queue *event_queue, enum step *reached, struct error *error)
{
    struct attempt attempt = {.database = database,
                              .config = config,
                              .login = config->login,
                              .password = config->password,
                              .step = STEP_CONNECT};
    struct credential credential = {};
    bool is_connected =
        !config->credential || look_up_login(&attempt, event_queue, &credential, error);
    if (is_connected)
        is_connected = *config->server == '/'
                           ? connect_to_address(&attempt, nullptr, database->deadline, error)
                           : connect_by_name(&attempt, error);
    arena_wipe(&credential.arena);
    *reached = is_connected ? STEP_ROWS : attempt.step;
    return is_connected;
}
