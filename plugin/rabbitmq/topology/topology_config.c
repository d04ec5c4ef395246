#include "topology_config.h"

#include <strings.h>

#include "parse.h"
#include "table.h"
#include "template.h"

static const char *get_text_or_empty(const struct settings *settings, const char *name)
{
    const char *text = settings_get_text(settings, name);
    return text ? text : "";
}

static void check_encodable(struct settings *settings, const char *name, warren_fields fields)
{
    struct error error;
    amqp_table_t table;
    if (!table_from_fields(fields, &settings->arena, &table, &error))
        settings_reject(settings, name, nullptr, "%s", error.text);
}

/* ---- The queue ---- */

/* Converts the text of a known integer or boolean argument, such as x-message-ttl=60000, to
 * that type, because the broker rejects it as text. Returns false if the text is invalid. */
static bool convert_argument_type(warren_field *argument)
{
    static const char *const integer_arguments[] = {"x-message-ttl",
                                                    "x-expires",
                                                    "x-max-length",
                                                    "x-max-length-bytes",
                                                    "x-max-priority",
                                                    "x-delivery-limit",
                                                    "x-consumer-timeout",
                                                    "x-queue-version",
                                                    "x-quorum-initial-group-size",
                                                    "x-initial-cluster-size",
                                                    "x-stream-max-segment-size-bytes",
                                                    "x-stream-filter-size-bytes",
                                                    "x-stream-initial-offset",
                                                    "x-delayed-retry-min",
                                                    "x-delayed-retry-max",
                                                    "x-consumer-disconnected-timeout"};
    warren_value *value = &argument->value;
    bool is_enabled;
    int64_t number;
    if (value->type != WARREN_TEXT)
        return true;
    if (bytes_equal_string(argument->name, "x-single-active-consumer")) {
        if (!parse_boolean(value->as.bytes.data, &is_enabled))
            return false;
        *value = value_from_integer(WARREN_BOOLEAN, is_enabled);
    }
    for (size_t i = 0; i < LENGTH(integer_arguments); i++)
        if (bytes_equal_string(argument->name, integer_arguments[i])) {
            if (!parse_integer(value->as.bytes.data, &number))
                return false;
            *value = value_from_integer(WARREN_INT64, number);
        }
    return true;
}

static void read_queue_arguments(struct queue_config *queue, struct settings *settings)
{
    if (!fields_copy(&settings->arena, settings_find(settings, "queue-argument")->table,
                     &queue->arguments))
        return;
    for (uint64_t i = 0; i < queue->arguments.count; i++) {
        warren_field *argument = (warren_field *)&queue->arguments.items[i];
        if (bytes_equal_string(argument->name, "x-queue-type"))
            settings_reject(settings, "queue-argument", nullptr, "give x-queue-type as queue-type");
        else if (!convert_argument_type(argument))
            settings_reject(settings, "queue-argument", nullptr, "%s cannot be \"%.80s\"",
                            argument->name.data, argument->value.as.bytes.data);
    }
    check_encodable(settings, "queue-argument", queue->arguments);
}

static void read_queue(struct config *config, struct settings *settings)
{
    enum queue_type type =
        queue_type_from_name(bytes_from_string(get_text_or_empty(settings, "queue-type")));
    const char *name = get_text_or_empty(settings, "queue");
    config->queue = (struct queue_config){
        .name = *name || (config->role == WARREN_INPUT && !settings->partial) ? name : nullptr,
        .type = type,
        .durable = !settings_equal(settings, "queue-durable", "false"),
        .auto_delete = settings_get_number(settings, "queue-auto-delete"),
        .temporary = settings_get_number(settings, "temporary"),
        .is_publish_only = config->role == WARREN_OUTPUT,
        .needs_exact_type = config->role == WARREN_INPUT,
        .settings = settings,
    };
    struct queue_config *queue = &config->queue;
    /* Only a classic queue supports these. */
    if (queue->temporary || queue->auto_delete || !queue->durable ||
        settings_get_number(settings, "exclusive"))
        queue->type = QUEUE_CLASSIC;
    read_queue_arguments(queue, settings);
}

/* ---- Bindings ---- */

static const char *read_match(struct settings *settings, const warren_value *pair)
{
    const char *match = settings_get_text(settings, "match");
    if (!pair)
        return match ? match : "all";
    const char *text = pair->type == WARREN_TEXT ? pair->as.bytes.data : "";
    static const char *const modes[] = {"all", "any", "all-with-x", "any-with-x"};
    for (size_t i = 0; i < LENGTH(modes); i++) {
        if (strcasecmp(text, modes[i]) != 0)
            continue;
        if (match && settings_is_given(settings, "match") && strcmp(match, modes[i]) != 0)
            settings_reject(settings, "match", nullptr, "conflicts with the header x-match");
        return modes[i];
    }
    settings_reject(settings, "header", nullptr,
                    "x-match must be all or any, or all-with-x or any-with-x");
    return modes[0];
}

static void read_header_filter(struct config *config, struct settings *settings)
{
    warren_fields headers = settings_find(settings, "header")->table;
    warren_field *pairs = arena_alloc(&settings->arena, headers.count + 1, sizeof *pairs);
    const char *match = read_match(settings, fields_find(headers, bytes_from_string("x-match")));
    bool has_x_prefix = false;
    uint64_t count = 0;
    for (uint64_t i = 0; pairs && i < headers.count; i++) {
        const warren_field *pair = &headers.items[i];
        bool has_variables = config->role == WARREN_OUTPUT && pair->value.type == WARREN_TEXT &&
                             !template_is_fixed(pair->value.as.bytes);
        if (!has_variables && !bytes_equal_string(pair->name, "x-match")) {
            has_x_prefix |= strncmp(pair->name.data, "x-", 2) == 0;
            pairs[count++] = *pair;
        }
    }
    if (count == 0 && config->role == WARREN_INPUT)
        settings_reject(settings, "header", nullptr, "names no header to match");

    /* Without the suffix, the broker ignores headers whose names start with x-. */
    match = arena_format(&settings->arena, "%s%s", match,
                         has_x_prefix && !strstr(match, "-with-x") ? "-with-x" : "");
    if (!pairs || !match)
        return;
    pairs[count++] = make_field("x-match", value_from_text(bytes_from_string(match)));
    config->binding_arguments = (warren_fields){.items = pairs, .count = count};
    check_encodable(settings, "header", config->binding_arguments);
}

/* An output's queue must get every message that the output publishes. */
static const char *get_output_binding_key(struct config *config, struct settings *settings)
{
    const char *key = config_get_fixed_key(config);
    if (key)
        return key;
    if (settings_equal(settings, "exchange-type", "direct"))
        settings_reject(settings, "routing-key", nullptr,
                        "must be given, without variables, to bind the queue with");
    config->has_catch_all_binding = true;
    return "#";
}

/* For an exchange of a plugin's type or of any type, each of the keys and the headers is optional.
 */
static void read_input_bindings(struct config *config, struct settings *settings)
{
    const char **next = config->binding_keys;
    const struct setting_item *keys = settings_find(settings, "routing-key")->items;
    for (const struct setting_item *key = keys; key; key = key->next)
        *next++ = key->value.text;
    bool has_filter = settings_is_given(settings, "header");
    if (has_filter)
        read_header_filter(config, settings);
    else if (settings_is_given(settings, "match"))
        settings_reject(settings, "match", nullptr, "would be ignored without a header");
    config->has_catch_all_binding = !keys && !has_filter;
    if (!keys)
        *next = has_filter ? "" : "#";
}

static void read_bindings(struct config *config, struct settings *settings)
{
    const struct setting_item *keys = settings_find(settings, "routing-key")->items;
    size_t count = 0;
    for (const struct setting_item *key = keys; key; key = key->next)
        count++;
    const char **next = arena_alloc(&settings->arena, count + 2, sizeof *next);
    config->binding_keys = next;
    if (!next || !config->queue.name || !*config->exchange.name)
        return;

    if (settings_equal(settings, "exchange-type", "headers")) {
        read_header_filter(config, settings);
        *next = "";
    } else if (settings_equal(settings, "exchange-type", "fanout")) {
        *next = "";
    } else if (config->role == WARREN_OUTPUT) {
        *next = get_output_binding_key(config, settings);
    } else {
        read_input_bindings(config, settings);
    }
}

void topology_config_read(struct config *config)
{
    struct settings *settings = &config->settings;
    config->exchange = (struct exchange_config){
        .name = get_text_or_empty(settings, "exchange"),
        .type = settings_equal(settings, "exchange-type", "existing")
                    ? nullptr
                    : get_text_or_empty(settings, "exchange-type"),
        .durable = settings_get_number(settings, "exchange-durable"),
        .auto_delete = settings_get_number(settings, "exchange-auto-delete"),
        .arguments = settings_find(settings, "exchange-argument")->table,
    };
    check_encodable(settings, "exchange-argument", config->exchange.arguments);
    if (config->exchange.type && strlen(config->exchange.type) > SHORT_STRING_MAX)
        settings_reject(settings, "exchange-type", nullptr, "exceeds %d bytes", SHORT_STRING_MAX);
    config->create_missing = settings_get_number(settings, "create-missing");
    read_queue(config, settings);
    read_bindings(config, settings);
}
