#include "policy_report.h"

#include <stdio.h>
#include <stdlib.h>

#include "policy.h"
#include "value.h"

enum { HTTP_NOT_FOUND = 404, MAX_REPORTED_BINDINGS = 50 };

struct json_text {
    char text[ERROR_TEXT_SIZE];
};

/* Truncates the text if it is too long. It is empty for an empty object, which some versions of the
 * API send as an array. */
static struct json_text format_json(const json_t *json)
{
    struct json_text result = {};
    char *text = json_object_size(json) ? json_dumps(json, JSON_SORT_KEYS) : nullptr;
    snprintf(result.text, sizeof result.text, "%s", text ? text : "");
    free(text);
    return result;
}

/* Returns false if the API cannot be read. */
static bool report_policy(struct reconnector *reconnector, const char *name,
                          struct step_reporter *reporter)
{
    struct error error;
    json_auto_t *queue = policy_get_queue(reconnector, name, &error);
    if (!queue) {
        if (error.code != HTTP_NOT_FOUND)
            step_report_unverified(reporter, STEP_POLICY, "%s", error_get_full_text(&error));
        else
            step_report_unverified(reporter, STEP_POLICY, "the management API has no queue %s yet",
                                   name);
        return error.code == HTTP_NOT_FOUND;
    }
    const char *policy = management_get_text(queue, "policy");
    const char *operator_policy = management_get_text(queue, "operator_policy");
    char limit_text[64] = "";
    int64_t limit = policy_get_delivery_limit(&reconnector->connection, queue);
    if (strcmp(management_get_text(queue, "type"), "quorum") == 0 && limit < INT32_MAX)
        snprintf(limit_text, sizeof limit_text, "; its delivery limit is %jd", (intmax_t)limit);
    struct json_text definition =
        format_json(json_object_get(queue, "effective_policy_definition"));
    step_report_passed(reporter, STEP_POLICY, "%s has %s%s%s%s%s%s%s", name,
                       *policy ? "the policy " : "no policy", policy,
                       *operator_policy ? ", and the operator policy " : "", operator_policy,
                       *definition.text ? ": " : "", definition.text, limit_text);
    return true;
}

/* ---- Bindings ---- */

static bool is_same_value(const json_t *json, const warren_value *value)
{
    int64_t integer;
    if (value_has_bytes(value))
        return json_is_string(json) &&
               bytes_equal(value->as.bytes, (warren_bytes){.data = json_string_value(json),
                                                           .size = json_string_length(json)});
    if (value->type == WARREN_BOOLEAN)
        return json_is_boolean(json) && json_is_true(json) == (value->as.integer != 0);
    if (value_to_integer(value, &integer))
        return json_is_integer(json) && json_integer_value(json) == integer;
    /* The API's form of the other types is lossy, so only their presence is compared. */
    return json != nullptr;
}

static bool is_named_binding(const struct config *config, const json_t *binding)
{
    const json_t *arguments = json_object_get(binding, "arguments");
    warren_fields expected = config->binding_arguments;
    if (strcmp(management_get_text(binding, "source"), config->exchange.name) != 0 ||
        json_object_size(arguments) != expected.count)
        return false;
    for (uint64_t i = 0; i < expected.count; i++)
        if (!is_same_value(json_object_getn(arguments, expected.items[i].name.data,
                                            expected.items[i].name.size),
                           &expected.items[i].value))
            return false;
    for (const char **key = config->binding_keys; *key; key++)
        if (strcmp(*key, management_get_text(binding, "routing_key")) == 0)
            return true;
    return false;
}

static void report_bindings(struct reconnector *reconnector, const char *name,
                            struct step_reporter *reporter)
{
    struct error error;
    json_auto_t *bindings = management_get(reconnector, "queues", name, "/bindings", &error);
    if (!bindings) {
        step_report_unverified(reporter, STEP_BINDINGS, "%s", error_get_full_text(&error));
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(bindings); i++) {
        const json_t *binding = json_array_get(bindings, i);
        const char *exchange = management_get_text(binding, "source");
        if (!*exchange || is_named_binding(reconnector->config, binding) ||
            ++count > MAX_REPORTED_BINDINGS)
            continue;
        struct json_text arguments = format_json(json_object_get(binding, "arguments"));
        step_report_passed(
            reporter, STEP_BINDINGS,
            "not named in the settings: from the exchange \"%s\" with the key \"%s\"%s%s", exchange,
            management_get_text(binding, "routing_key"), *arguments.text ? " and " : "",
            arguments.text);
    }
    if (count > MAX_REPORTED_BINDINGS)
        step_report_passed(reporter, STEP_BINDINGS, "and %zu more", count - MAX_REPORTED_BINDINGS);
    else if (!count)
        step_report_passed(reporter, STEP_BINDINGS, "%s has none that the settings do not name",
                           name);
}

void policy_report_steps(struct reconnector *reconnector, const struct queue_info *queue,
                         struct step_reporter *reporter)
{
    const struct config *config = reconnector->config;
    if (!config->queue.name || config->queue.temporary) {
        struct error error;
        json_auto_t *page = management_get(reconnector, "exchanges", nullptr,
                                           "?page=1&page_size=1&disable_stats=true", &error);
        if (page)
            step_report_passed(reporter, STEP_POLICY, "the management API responds");
        else
            step_report_unverified(reporter, STEP_POLICY, "%s", error_get_full_text(&error));
        return;
    }
    if (!report_policy(reconnector, queue->name, reporter) || !queue->existed)
        return;
    if (config->parking_queue)
        report_policy(reconnector, config->parking_queue, reporter);
    report_bindings(reconnector, queue->name, reporter);
}
