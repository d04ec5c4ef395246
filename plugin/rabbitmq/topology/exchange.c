#include "exchange.h"

#include <stdio.h>

#include "broker_error.h"
#include "permissions.h"
#include "table.h"
#include "value.h"

bool fail_missing_object(const char *kind, const char *name, struct error *error)
{
    return error_set(error, ERROR_TRANSIENT, "create-missing",
                     "the %s \"%s\" does not exist, and is left for another program to create",
                     kind, name);
}

static bool declare_exchange(struct connection *connection, const struct exchange_config *exchange,
                             bool passive, usec deadline, struct error *error)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    amqp_exchange_declare_t request = {.exchange = amqp_cstring_bytes(exchange->name),
                                       .type =
                                           amqp_cstring_bytes(exchange->type ? exchange->type : ""),
                                       .passive = passive,
                                       .durable = exchange->durable,
                                       .auto_delete = exchange->auto_delete};
    return table_from_fields(exchange->arguments, &arena, &request.arguments, error) &&
           connection_call(connection, AMQP_EXCHANGE_DECLARE_METHOD, &request, deadline, error);
}

/* Returns the setting that a declare failed on, if the user gave it. */
static const char *find_conflicting_setting(const struct config *config, const struct error *error)
{
    static const struct {
        const char *argument, *setting;
    } pairs[] = {
        {.argument = "type", .setting = "exchange-type"},
        {.argument = "durable", .setting = "exchange-durable"},
        {.argument = "auto_delete", .setting = "exchange-auto-delete"},
    };
    if (broker_error_is_unknown_exchange_type(error))
        return "exchange-type";
    if (error->code != AMQP_PRECONDITION_FAILED)
        return nullptr;
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    const char *argument = broker_error_get_argument(error, &arena);
    if (!argument)
        return nullptr;
    for (size_t i = 0; i < LENGTH(pairs); i++)
        if (strcmp(argument, pairs[i].argument) == 0)
            return settings_is_given(&config->settings, pairs[i].setting) ? pairs[i].setting
                                                                          : nullptr;
    return fields_find(config->exchange.arguments, bytes_from_string(argument))
               ? "exchange-argument"
               : nullptr;
}

static bool is_declare_refused(const struct connection *connection, const struct error *error)
{
    return connection_was_refused(connection, error, AMQP_PRECONDITION_FAILED) ||
           connection_was_refused(connection, error, AMQP_ACCESS_REFUSED);
}

static bool compare_exchange(struct connection *connection, const struct config *config,
                             usec deadline, struct exchange_info *info, struct error *error)
{
    info->verified = declare_exchange(connection, &config->exchange, false, deadline, error);
    if (info->verified)
        return true;
    const char *setting = find_conflicting_setting(config, error);
    if (setting)
        return error_set(error, ERROR_PERMANENT, setting,
                         "the exchange exists with other settings: %s", error->text);
    return is_declare_refused(connection, error);
}

/* The broker compares the type first, and reports the current one. The invalid argument keeps this
 * declare from creating an exchange that was deleted meanwhile. */
static bool discover_type(struct connection *connection, const char *name, usec deadline,
                          struct exchange_info *info, struct error *error)
{
    warren_field argument =
        make_field("alternate-exchange", value_from_integer(WARREN_BOOLEAN, false));
    struct exchange_config probe = {
        .name = name, .type = "direct", .arguments = {.items = &argument, .count = 1}};
    if (declare_exchange(connection, &probe, false, deadline, error))
        return true;
    if (!broker_error_is_inequivalent(error))
        return is_declare_refused(connection, error);
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    const char *difference = broker_error_get_argument(error, &arena);
    warren_value type;
    if (difference && strcmp(difference, "type") != 0)
        snprintf(info->type, sizeof info->type, "%s", probe.type);
    else if (broker_error_get_current_value(error, &arena, &type) && type.type == WARREN_TEXT)
        snprintf(info->type, sizeof info->type, "%s", type.as.bytes.data);
    return true;
}

static bool handle_missing_exchange(struct connection *connection, const struct config *config,
                                    bool create, usec deadline, struct error *error)
{
    const struct exchange_config *exchange = &config->exchange;
    if (!config->create_missing)
        return fail_missing_object("exchange", exchange->name, error);
    if (!exchange->type)
        return error_set(error, ERROR_PERMANENT, "exchange, exchange-type or create-missing",
                         "the exchange \"%s\" does not exist; give its type to create it, or turn "
                         "create-missing off to wait for it",
                         exchange->name);
    if (create ? declare_exchange(connection, exchange, false, deadline, error)
               : check_create_exchange_permission(connection, exchange->name, exchange->type,
                                                  deadline, error))
        return true;
    const char *setting = find_conflicting_setting(config, error);
    if (error->kind == ERROR_PERMANENT)
        error_set(error, ERROR_PERMANENT, setting ? setting : "exchange or login",
                  "the exchange \"%s\" does not exist and cannot be created: %s", exchange->name,
                  error->text);
    return false;
}

bool exchange_find(struct connection *connection, const struct config *config, bool create,
                   bool needs_type, usec deadline, struct exchange_info *info, struct error *error)
{
    const struct exchange_config *exchange = &config->exchange;
    *info = (struct exchange_info){};
    snprintf(info->type, sizeof info->type, "%s", exchange->type ? exchange->type : "");
    if (declare_exchange(connection, exchange, true, deadline, error)) {
        info->existed = true;
        if (exchange->type)
            return compare_exchange(connection, config, deadline, info, error);
        info->verified = true;
        return !needs_type || discover_type(connection, exchange->name, deadline, info, error);
    }
    info->is_hidden = connection_was_refused(connection, error, AMQP_ACCESS_REFUSED);
    info->existed = info->is_hidden;
    if (info->is_hidden)
        return true;
    if (!connection_was_refused(connection, error, AMQP_NOT_FOUND))
        return false;
    info->created = create;
    return handle_missing_exchange(connection, config, create, deadline, error);
}
