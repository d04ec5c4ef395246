#include "config.h"

#include <inttypes.h>

#include "dialogs.h"
#include "queued_output.h"
#include "value.h"

static void read_server(struct config *config, struct settings *settings)
{
    config->server = settings_get_text(settings, "host");
    config->port =
        arena_format(&settings->arena, "%" PRId64, settings_get_number(settings, "port"));
    config->database = settings_get_text(settings, "database");
    config->truststore = settings_get_text(settings, "truststore");
    config->credential = settings_get_text(settings, "credential");
    config->login = settings_get_text(settings, "login");
    config->password = settings_get_text(settings, "password");
    config->connect_timeout = settings_get_number(settings, "connect-timeout");
    config->confirm_timeout = settings_get_number(settings, "confirm-timeout");
    if (!config->server)
        return;

    /* A URI or a connection string may hold a password, so the error does not quote it. */
    bool is_unix_socket = *config->server == '/';
    if (strpbrk(config->server, is_unix_socket ? "," : ",/@= "))
        settings_reject(settings, "host", nullptr,
                        "must name one host; port, database and login are settings of their own");
    if (is_unix_socket && config->truststore)
        settings_reject(settings, "tls", nullptr, "would be ignored: a Unix socket has no TLS");
}

static warren_fields read_columns(struct settings *settings)
{
    warren_fields mapped = settings_find(settings, "column")->table;
    const char *body = settings_get_text(settings, "body-column");
    warren_field *columns = arena_alloc(&settings->arena, mapped.count + 1, sizeof *columns);
    uint64_t count = 0;
    if (!columns)
        return (warren_fields){};
    if (body && *body)
        columns[count++] = make_field(body, value_from_text(bytes_from_string("${body}")));
    for (uint64_t i = 0; i < mapped.count; i++) {
        const warren_field *column = &mapped.items[i];
        if (body && bytes_equal_string(column->name, body))
            settings_reject(settings, "column", nullptr, "%s is the body-column already", body);
        if (value_has_fields(&column->value))
            settings_reject(settings, "column", nullptr,
                            "give %.80s as text, with = in place of :=", column->name.data);
        columns[count++] = *column;
    }
    return (warren_fields){.items = columns, .count = count};
}

static warren_fields read_parameters(struct settings *settings)
{
    const struct setting_item *first = settings_find(settings, "parameter")->items;
    uint64_t count = 0;
    for (const struct setting_item *item = first; item; item = item->next)
        count++;
    warren_field *parameters = arena_alloc(&settings->arena, count, sizeof *parameters);
    warren_field *next = parameters;
    for (const struct setting_item *item = first; item && next; item = item->next)
        *next++ = make_field("a parameter", value_from_text(bytes_from_string(item->value.text)));
    return (warren_fields){.items = parameters, .count = count};
}

static void read_key(struct config *config, struct settings *settings)
{
    config->on_conflict = settings_equal(settings, "on-conflict", "update")   ? CONFLICT_UPDATE
                          : settings_equal(settings, "on-conflict", "ignore") ? CONFLICT_IGNORE
                                                                              : CONFLICT_FAIL;
    config->is_key =
        arena_alloc(&settings->arena, config->parameters.count, sizeof *config->is_key);
    for (const struct setting_item *key = settings_find(settings, "key-column")->items;
         key && config->is_key; key = key->next) {
        const warren_value *column =
            fields_find(config->parameters, bytes_from_string(key->value.text));
        if (column)
            config->is_key[CONTAINER_OF(column, warren_field, value) - config->parameters.items] =
                true;
        else
            settings_reject(settings, "key-column", key, "%s gets no value: name it in column too",
                            key->value.text);
    }
}

static void read_rows(struct config *config, struct settings *settings)
{
    config->table = settings_get_text(settings, "table");
    config->statement = settings_get_text(settings, "statement");
    config->parameters = config->statement ? read_parameters(settings) : read_columns(settings);
    read_key(config, settings);
    config->check_count = settings_get_number(settings, "check-count");
    if (settings_equal(settings, "statement", ""))
        settings_reject(settings, "statement", nullptr, "is empty");
    if (settings->status == WARREN_OK && config->parameters.count == 0)
        settings_reject(settings, "column", nullptr, "names no column");
}

uint32_t config_load(struct config *config, const warren_config *host_config,
                     const warren_host *host)
{
    warren_config full_config;
    struct settings *settings = &config->settings;
    *config = (struct config){};
    if (output_settings_load(settings, "sql", dialogs_describe, host_config, host, &full_config,
                             &config->host) == WARREN_ERROR)
        return WARREN_ERROR;

    config->name =
        arena_format(&settings->arena, "warren %s", full_config.name ? full_config.name : "output");
    config->is_one_shot = full_config.flags & WARREN_ONE_SHOT;
    read_server(config, settings);
    read_rows(config, settings);
    return settings->arena.failed ? host_log_error(&config->host, "out of memory")
                                  : settings->status;
}

void config_release(struct config *config)
{
    settings_release(&config->settings);
}
