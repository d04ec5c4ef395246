#include "flow_json.h"

#include "environment.h"
#include "parse.h"
#include "plugin_loader.h"
#include "value.h"

/* A connector instance for each role and plugin, cached for its descriptor. */
static GHashTable *cached_instances;

static const struct descriptor *get_descriptor(const char *plugin, uint32_t role)
{
    if (!cached_instances)
        cached_instances = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                 (GDestroyNotify)connector_instance_free);
    g_autofree char *key = g_strdup_printf("%u %s", role, plugin);
    struct connector_instance *instance = g_hash_table_lookup(cached_instances, key);
    if (instance)
        return &instance->descriptor;
    g_autoptr(GPtrArray) ignored_errors = error_list_new(); /* validating the flow reports them */
    instance = connector_instance_new(plugin, role, nullptr, ignored_errors);
    if (!instance)
        return nullptr;
    instance->errors = nullptr;
    g_hash_table_insert(cached_instances, g_steal_pointer(&key), instance);
    return &instance->descriptor;
}

const struct setting_definition *find_setting_definition(const char *plugin, uint32_t role,
                                                         const char *name)
{
    const struct descriptor *descriptor = get_descriptor(plugin, role);
    return descriptor ? descriptor_find_setting(descriptor, name) : nullptr;
}

void flow_json_clear_cache(void)
{
    g_clear_pointer(&cached_instances, g_hash_table_unref);
}

xmlNode *find_child_element(xmlNode *parent, const char *name)
{
    xmlNode *child = xmlFirstElementChild(parent);
    while (child && strcmp((const char *)child->name, name) != 0)
        child = xmlNextElementSibling(child);
    return child;
}

const char *get_default_plugin(const xmlNode *connector)
{
    return strcmp((const char *)connector->name, "call") == 0 ? DEFAULT_CALL_PLUGIN
                                                              : DEFAULT_PLUGIN;
}

GPtrArray *find_outputs(xmlNode *flow)
{
    GPtrArray *outputs = g_ptr_array_new();
    for (xmlNode *node = xmlFirstElementChild(flow); node; node = xmlNextElementSibling(node))
        if (strcmp((const char *)node->name, "output") == 0)
            g_ptr_array_add(outputs, node);
    return outputs;
}

bool run_is_json(const xmlNode *run)
{
    g_autofree char *format = get_attribute(run, "format");
    return format && g_ascii_strcasecmp(format, "json") == 0;
}

bool run_is_worker(const xmlNode *run)
{
    g_autofree char *text = get_attribute(run, "worker");
    bool is_worker = false;
    return text && parse_boolean(text, &is_worker) && is_worker;
}

/* An unknown setting may be a misspelt password. */
static bool must_withhold(const struct setting_definition *definition, const char *value,
                          char **hint)
{
    warren_bytes secret =
        definition ? find_secret_part(definition, value) : bytes_from_string(value);
    bool withheld = secret.size && get_variable_length(secret.data) != secret.size;
    if (withheld && secret.size < strlen(value))
        *hint = g_strdup_printf("%.*s•••%s", (int)(secret.data - value), value,
                                secret.data + secret.size);
    return withheld;
}

static json_t *side_to_json(xmlNode *side, uint32_t role, bool *has_secret)
{
    if (!side)
        return nullptr;
    g_autofree char *plugin_attribute = get_attribute(side, "plugin");
    const char *plugin = plugin_attribute ? plugin_attribute : get_default_plugin(side);
    const struct descriptor *descriptor = get_descriptor(plugin, role);
    json_t *settings = json_array();
    for (xmlNode *node = xmlFirstElementChild(side); node; node = xmlNextElementSibling(node)) {
        const char *name = (const char *)node->name;
        char *value = get_element_text(node);
        g_autofree char *hint = nullptr;
        bool withheld = must_withhold(
            descriptor ? descriptor_find_setting(descriptor, name) : nullptr, value, &hint);
        *has_secret |= withheld;
        json_array_append_new(settings, json_pack("{ss ss sI so* ss*}", "name", name, "value",
                                                  withheld ? "" : value, "at",
                                                  (json_int_t)json_array_size(settings), "withheld",
                                                  withheld ? json_true() : nullptr, "hint", hint));
        wipe_and_free(value);
    }
    g_autofree char *output_name = get_attribute(side, "name");
    return json_pack("{ss so ss*}", "plugin", plugin, "settings", settings, "name", output_name);
}

json_t *flow_to_json(xmlNode *flow, bool *has_secret)
{
    xmlNode *run = find_child_element(flow, "run");
    g_autofree char *name = get_attribute(flow, "name");
    g_autofree char *command = run ? get_element_text(run) : nullptr;
    *has_secret = false;
    json_t *json = json_pack(
        "{ss so* so* so*}", "name", name ? name : "", "input",
        side_to_json(find_child_element(flow, "input"), WARREN_INPUT, has_secret), "run",
        run ? json_pack("{ss sb so*}", "command", command, "worker", run_is_worker(run), "json",
                        run_is_json(run) ? json_true() : nullptr)
            : nullptr,
        "call", side_to_json(find_child_element(flow, "call"), WARREN_OUTPUT, has_secret));
    g_autoptr(GPtrArray) outputs = find_outputs(flow);
    for (guint i = 0; i < outputs->len; i++) {
        g_autofree char *part = format_output_part(i);
        json_object_set_new(json, part, side_to_json(outputs->pdata[i], WARREN_OUTPUT, has_secret));
    }
    return json;
}
