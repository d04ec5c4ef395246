/* AMQP cannot query a queue's arguments. But the broker rejects a declare that differs from the
 * queue, and reports the first difference with its current value. Redeclaring with each reported
 * value until the declare succeeds yields all arguments, and changes nothing. */
#include "queue.h"

#include <stdio.h>

#include "parse.h"
#include "permissions.h"
#include "table.h"

/* The broker waits this long for a quorum queue's counts, and then reports zeros instead. */
constexpr usec QUORUM_COUNT_TIMEOUT = 250 * MILLISECOND;
/* The broker persists its list of replicated queues a second after a change, with no notice. */
constexpr usec RECORDING_TIME = 2 * SECOND;

enum { MAX_DIFFERENCES = 24 };

/* The flags and arguments of the next declare. */
struct declare_arguments {
    struct arena arena;
    bool durable, auto_delete;
    warren_field *arguments; /* the first is x-queue-type */
    uint64_t count;
    bool omits_type; /* x-queue-type is not sent, so the broker's default applies */
};

static void declare_arguments_release(struct declare_arguments *candidate)
{
    arena_release(&candidate->arena);
}

static warren_field make_type_argument(enum queue_type type)
{
    return make_field("x-queue-type",
                      value_from_text(bytes_from_string(queue_type_to_string(type))));
}

static bool declare_arguments_init(struct declare_arguments *candidate,
                                   const struct queue_config *config)
{
    candidate->durable = config->durable;
    candidate->auto_delete = config->auto_delete;
    candidate->arguments =
        arena_alloc(&candidate->arena, config->arguments.count + 1 + 2 * (size_t)MAX_DIFFERENCES,
                    sizeof *candidate->arguments);
    if (!candidate->arguments)
        return false;
    candidate->arguments[candidate->count++] =
        make_type_argument(config->type == QUEUE_UNKNOWN ? QUEUE_CLASSIC : config->type);
    for (uint64_t i = 0; i < config->arguments.count; i++)
        candidate->arguments[candidate->count++] = config->arguments.items[i];
    return true;
}

static bool call_declare(struct connection *connection, amqp_queue_declare_t *request,
                         usec deadline, struct queue_info *info, struct error *error)
{
    request->queue = amqp_cstring_bytes(info->name);
    if (!connection_call(connection, AMQP_QUEUE_DECLARE_METHOD, request, deadline, error))
        return false;
    const amqp_queue_declare_ok_t *reply = connection->awaited.decoded;
    snprintf(info->name, sizeof info->name, "%.*s", BYTES_ARGUMENTS(from_amqp(reply->queue)));
    info->messages = reply->message_count;
    info->consumers = reply->consumer_count;
    return true;
}

static bool declare_passively(struct connection *connection, usec deadline, struct queue_info *info,
                              struct error *error)
{
    return call_declare(connection, &(amqp_queue_declare_t){.passive = true}, deadline, info,
                        error);
}

bool queue_exists(struct connection *connection, const char *name, usec deadline, bool *exists,
                  struct error *error)
{
    struct queue_info info = {};
    snprintf(info.name, sizeof info.name, "%s", name);
    *exists = declare_passively(connection, deadline, &info, error);
    return *exists || broker_error_is_missing_queue(error);
}

bool queue_update_counts(struct connection *connection, usec deadline, struct queue_info *info,
                         struct error *error)
{
    for (usec start_time = clock_now(); declare_passively(connection, deadline, info, error);
         start_time = clock_now()) {
        usec elapsed = clock_now() - start_time;
        if (info->messages || info->consumers || info->type == QUEUE_CLASSIC ||
            elapsed < QUORUM_COUNT_TIMEOUT ||
            elapsed - transport_round_trip(&connection->transport) < QUORUM_COUNT_TIMEOUT / 2)
            return true;
        if (clock_now() + 2 * elapsed >= deadline)
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "%s is too busy to report its message count", info->name);
    }
    return false;
}

static bool declare_candidate(struct connection *connection, const struct queue_config *config,
                              struct declare_arguments *candidate, usec deadline,
                              struct queue_info *info, struct error *error)
{
    amqp_queue_declare_t request = {.durable = candidate->durable,
                                    .exclusive = config->temporary,
                                    .auto_delete = candidate->auto_delete};
    warren_fields arguments = {.items = candidate->arguments + candidate->omits_type,
                               .count = candidate->count - candidate->omits_type};
    return table_from_fields(arguments, &candidate->arena, &request.arguments, error) &&
           call_declare(connection, &request, deadline, info, error);
}

/* ---- Discovering the arguments of an existing queue ---- */

static bool is_type_given(const struct queue_config *config)
{
    return config->settings && config->type != QUEUE_UNKNOWN &&
           settings_is_given(config->settings, "queue-type");
}

/* Returns the setting for `argument`, if the user gave it. */
static const char *find_given_setting(const struct queue_config *config, const char *argument)
{
    if (!config->settings || !argument)
        return nullptr;
    if (fields_find(config->arguments, bytes_from_string(argument)))
        return "queue-argument";
    bool is_durability = strcmp(argument, "durable") == 0;
    if (strcmp(argument, "x-queue-type") == 0 ||
        (is_durability && queue_type_is_replicated(config->type)))
        return is_type_given(config) ? "queue-type" : nullptr;
    const char *setting = is_durability                          ? "queue-durable"
                          : strcmp(argument, "auto_delete") == 0 ? "queue-auto-delete"
                                                                 : nullptr;
    return setting && settings_is_given(config->settings, setting) ? setting : nullptr;
}

static warren_field *find_argument(struct declare_arguments *candidate, const char *name)
{
    const warren_value *value =
        fields_find((warren_fields){.items = candidate->arguments, .count = candidate->count},
                    bytes_from_string(name));
    return value ? CONTAINER_OF(value, warren_field, value) : nullptr;
}

/* Sets `argument` in `candidate` to the current value that `error` reports. Returns false if that
 * is not possible, or changes nothing. */
static bool adopt_current_value(struct declare_arguments *candidate, const char *argument,
                                const struct error *error)
{
    warren_value value;
    if (!argument || !broker_error_get_current_value(error, &candidate->arena, &value))
        return false;
    if (strcmp(argument, "durable") == 0)
        return value.type == WARREN_TEXT && parse_boolean(value.as.bytes.data, &candidate->durable);
    if (strcmp(argument, "auto_delete") == 0)
        return value.type == WARREN_TEXT &&
               parse_boolean(value.as.bytes.data, &candidate->auto_delete);

    warren_field *declared = find_argument(candidate, argument);
    if (value.type == WARREN_VOID) {
        if (!declared || declared == candidate->arguments) /* x-queue-type is never removed */
            return false;
        *declared = candidate->arguments[--candidate->count];
        return true;
    }
    if (!declared)
        candidate->arguments[candidate->count++] = make_field(argument, value);
    else if (value_equal(&declared->value, &value))
        return false;
    else
        declared->value = value;
    return true;
}

static void fill_queue_info(const struct connection *connection,
                            const struct declare_arguments *candidate,
                            const struct queue_config *config, struct queue_info *info)
{
    warren_fields arguments = {.items = candidate->arguments, .count = candidate->count};
    const warren_value *single_active =
        fields_find(arguments, bytes_from_string("x-single-active-consumer"));
    info->type = queue_type_from_name(arguments.items[0].value.as.bytes);
    if (info->type == QUEUE_CLASSIC && !info->verified && !is_type_given(config))
        info->type = QUEUE_UNKNOWN;
    if ((!info->verified && !config->settings) || candidate->omits_type)
        info->type = QUEUE_UNKNOWN;
    info->durable = candidate->durable;
    info->auto_delete = candidate->auto_delete;
    info->single_active =
        single_active && single_active->type == WARREN_BOOLEAN && single_active->as.integer;
    info->dead_letters =
        info->verified && fields_get_bytes(arguments, "x-dead-letter-exchange").data;
    if (!fields_get_integer(arguments, "x-delivery-limit", &info->delivery_limit) ||
        (!info->verified && !config->settings))
        info->delivery_limit = -1;
    else
        info->delivery_limit = normalize_delivery_limit(connection, info->delivery_limit);
    if (!info->verified || !fields_get_integer(arguments, "x-max-length", &info->max_length))
        info->max_length = -1;
    warren_bytes overflow = fields_get_bytes(arguments, "x-overflow");
    info->rejects_overflow =
        info->verified && overflow.size && !bytes_equal_string(overflow, "drop-head");
    info->argument_count = (uint32_t)arguments.count - 1;
}

static bool discover_arguments(struct connection *connection, const struct queue_config *config,
                               struct declare_arguments *candidate, usec deadline,
                               struct queue_info *info, struct error *error)
{
    for (int attempt = 0; attempt < MAX_DIFFERENCES; attempt++) {
        if (declare_candidate(connection, config, candidate, deadline, info, error)) {
            info->verified = true;
            return true;
        }
        if (error->code == AMQP_ACCESS_REFUSED && connection_is_up(connection))
            break;
        if (error->code != AMQP_PRECONDITION_FAILED)
            return false;
        const char *argument = broker_error_get_argument(error, &candidate->arena);
        const char *setting = find_given_setting(config, argument);
        if (setting)
            return error_set(error, ERROR_PERMANENT, setting,
                             "the queue exists with other settings: %s", error->text);
        if (!adopt_current_value(candidate, argument, error))
            break;
    }
    return true;
}

/* A broker with relaxed redeclaration checks accepts a declare as classic for a quorum queue. It
 * never accepts the reverse, so the queue is declared once more, as quorum. */
static bool detect_quorum(struct connection *connection, const struct queue_config *config,
                          struct declare_arguments *candidate, usec deadline,
                          struct queue_info *info, struct error *error)
{
    warren_value *type = &candidate->arguments[0].value, classic = *type;
    if (!(config->needs_exact_type || info->created) || !info->verified || !candidate->durable ||
        candidate->auto_delete || queue_type_from_name(classic.as.bytes) != QUEUE_CLASSIC)
        return true;
    *type = make_type_argument(QUEUE_QUORUM).value;
    for (int attempt = 0; attempt < MAX_DIFFERENCES; attempt++) {
        if (declare_candidate(connection, config, candidate, deadline, info, error))
            return true;
        if (!connection_was_refused(connection, error, AMQP_PRECONDITION_FAILED))
            return false;
        const char *argument = broker_error_get_argument(error, &candidate->arena);
        if (!argument || strcmp(argument, "x-queue-type") == 0 ||
            !adopt_current_value(candidate, argument, error))
            break;
    }
    *type = classic;
    return true;
}

/* RabbitMQ 4.2 truncates an error text to 255 characters, not bytes, and closes the connection if
 * that is still too long. The text of a refused declare has the name and up to 190 more bytes. */
static bool can_provoke_errors(const struct connection *connection, const char *name)
{
    enum { MAX_SAFE_NAME_SIZE = 64 };
    bool is_ascii = true;
    for (const char *byte = name; *byte; byte++)
        is_ascii &= (unsigned char)*byte < 0x80;
    return is_ascii || strlen(name) <= MAX_SAFE_NAME_SIZE || connection->server_major < 4;
}

static bool identify_queue(struct connection *connection, const struct queue_config *config,
                           struct declare_arguments *candidate, usec deadline,
                           struct queue_info *info, struct error *error)
{
    candidate->omits_type = false;
    if (!can_provoke_errors(connection, info->name))
        return true;
    return discover_arguments(connection, config, candidate, deadline, info, error) &&
           detect_quorum(connection, config, candidate, deadline, info, error);
}

/* ---- Creating ---- */

static bool check_delivery_limit(const struct connection *connection,
                                 const struct queue_config *config, struct error *error)
{
    int64_t limit;
    if (connection->server_major >= 4 ||
        !fields_get_integer(config->arguments, "x-delivery-limit", &limit) || limit >= 0)
        return true;
    return error_set(error, ERROR_PERMANENT, "queue-argument",
                     "%s takes a negative x-delivery-limit as zero, not as unlimited",
                     connection->server);
}

static bool fail_creation(const struct queue_config *config, struct error *error)
{
    if (error->kind != ERROR_PERMANENT)
        return false;
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    uint16_t code = error->code;
    const char *setting = find_given_setting(config, broker_error_get_argument(error, &arena));
    error_set(error, ERROR_PERMANENT,
              setting                       ? setting
              : code == AMQP_ACCESS_REFUSED ? "queue or login"
              : code == AMQP_INTERNAL_ERROR ? "queue-durable"
                                            : "queue",
              "the queue \"%s\" does not exist and cannot be created: %s", config->name,
              error->text);
    error->code = code;
    return false;
}

static bool create_queue(struct connection *connection, const struct queue_config *config,
                         struct declare_arguments *candidate, usec deadline,
                         struct queue_info *info, struct error *error)
{
    if (!check_delivery_limit(connection, config, error))
        return false;
    info->created = declare_candidate(connection, config, candidate, deadline, info, error);
    /* Dead-lettering needs permission to read the queue and to write to the exchange. */
    if (!info->created && config->dead_letter_argument_count &&
        connection_was_refused(connection, error, AMQP_ACCESS_REFUSED)) {
        candidate->count -= config->dead_letter_argument_count;
        info->created = declare_candidate(connection, config, candidate, deadline, info, error);
    }
    info->existed = !info->created && broker_error_is_inequivalent(error);
    if (!info->created && !info->existed)
        return fail_creation(config, error);
    if (info->existed || candidate->omits_type)
        return identify_queue(connection, config, candidate, deadline, info, error);
    info->verified = true;
    return true;
}

bool queue_check_creation(struct connection *connection, const struct queue_config *config,
                          usec deadline, bool *is_verified, struct error *error)
{
    [[gnu::cleanup(declare_arguments_release)]] struct declare_arguments probe = {};
    if (!declare_arguments_init(&probe, config))
        return error_set_no_memory(error);
    *is_verified = true;
    probe.count -= config->dead_letter_argument_count;
    if (!queue_type_is_replicated(config->type)) {
        /* This argument needs further permissions, and is valid for a quorum queue too. */
        const warren_field *exchange = find_argument(&probe, "x-dead-letter-exchange");
        uint64_t full_count = probe.count;
        probe.count = 0;
        probe.arguments[probe.count++] = make_type_argument(QUEUE_QUORUM);
        if (exchange)
            probe.arguments[probe.count++] = *exchange;
        /* RabbitMQ 4 can be configured to refuse a transient queue, and 4.3 does so by default. */
        *is_verified =
            probe.count == full_count && (config->durable || connection->server_major < 4);
    }
    amqp_table_t arguments;
    if (!check_delivery_limit(connection, config, error) ||
        !table_from_fields((warren_fields){.items = probe.arguments, .count = probe.count},
                           &probe.arena, &arguments, error))
        return false;
    if (!check_create_queue_permission(connection, config->name, arguments, deadline, error))
        return fail_creation(config, error);
    return true;
}

/* ---- Finding ---- */

/* Sets `existed` and `is_hidden`. Since RabbitMQ 4.2.6 a passive declare needs a permission that a
 * user who may publish or consume can lack, so a refusal is no reason to fail. */
static bool look_up_queue(struct connection *connection, const struct queue_config *config,
                          usec deadline, struct queue_info *info, struct error *error)
{
    info->existed = *config->name && declare_passively(connection, deadline, info, error);
    if (!*config->name || info->existed || broker_error_is_missing_queue(error))
        return true;
    bool is_locked = connection_was_refused(connection, error, AMQP_RESOURCE_LOCKED);
    if (is_locked && !config->is_publish_only)
        return error_set(error, ERROR_PERMANENT, "queue",
                         "the queue \"%s\" belongs to another connection", config->name);
    info->is_hidden = is_locked || (!config->temporary &&
                                    connection_was_refused(connection, error, AMQP_ACCESS_REFUSED));
    info->existed = info->is_hidden;
    return info->is_hidden;
}

bool queue_find(struct connection *connection, const struct queue_config *config, bool create,
                usec deadline, struct queue_info *info, struct error *error)
{
    [[gnu::cleanup(declare_arguments_release)]] struct declare_arguments candidate = {};
    *info = (struct queue_info){};
    snprintf(info->name, sizeof info->name, "%s", config->name);
    if (!declare_arguments_init(&candidate, config))
        return error_set_no_memory(error);
    if (!look_up_queue(connection, config, deadline, info, error))
        return false;
    if (info->existed && config->temporary)
        return error_set(error, ERROR_PERMANENT, "temporary",
                         "the queue \"%s\" exists, and is not temporary", config->name);

    if (!info->existed) {
        candidate.omits_type = config->type == QUEUE_UNKNOWN;
        info->verified = !create;
        if (create && !create_queue(connection, config, &candidate, deadline, info, error))
            return false;
    } else if (!info->is_hidden &&
               !identify_queue(connection, config, &candidate, deadline, info, error)) {
        return false;
    }
    fill_queue_info(connection, &candidate, config, info);
    if (info->created && info->type != QUEUE_CLASSIC)
        connection->queues_recorded = clock_now() + RECORDING_TIME;
    return true;
}

bool queue_delete(struct connection *connection, const char *name, bool if_empty, usec deadline,
                  struct error *error)
{
    amqp_queue_delete_t request = {.queue = amqp_cstring_bytes(name), .if_empty = if_empty};
    return connection_call(connection, AMQP_QUEUE_DELETE_METHOD, &request, deadline, error);
}

bool queue_wait_until_recorded(struct connection *connection, struct error *error)
{
    return connection_run_until(connection, connection->queues_recorded, error);
}
