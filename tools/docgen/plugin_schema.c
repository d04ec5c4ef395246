#include "plugin_schema.h"

#include "log.h"
#include "plugin_loader.h"

static void visit_dialog(const struct setting_definition *fields, const char *dialog,
                         uint32_t excluded_roles, setting_visitor_fn *visit, bool *is_first)
{
    for (const struct setting_definition *field = fields; field; field = field->next)
        if (strcmp(field->dialog, dialog) == 0 && !(field->roles & excluded_roles)) {
            visit(field, *is_first);
            *is_first = false;
        }
}

void plugin_schema_visit_settings(const struct plugin_schema *schema, setting_visitor_fn *visit)
{
    const struct setting_definition *fields_by_role[] = {schema->input.fields,
                                                         schema->output.fields};
    g_autoptr(GHashTable) visited_dialogs = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(fields_by_role); i++)
        for (const struct setting_definition *field = fields_by_role[i]; field;
             field = field->next) {
            bool is_first = true;
            if (!g_hash_table_add(visited_dialogs, (char *)field->dialog))
                continue;
            visit_dialog(fields_by_role[0], field->dialog, 0, visit, &is_first);
            visit_dialog(fields_by_role[1], field->dialog, schema->roles & WARREN_INPUT, visit,
                         &is_first);
        }
}

const char *get_role_prefix(const struct setting_definition *field)
{
    return field->roles == WARREN_INPUT    ? "Input only. "
           : field->roles == WARREN_OUTPUT ? "Output only. "
                                           : "";
}

int plugin_schema_load(struct plugin_schema *schema, const char *path)
{
    g_autoptr(GError) error = nullptr;
    const warren_plugin *plugin = plugin_load_file(path, &error);
    if (!plugin)
        return log_failure("%s", error->message);
    *schema = (struct plugin_schema){.name = plugin->name, .roles = plugin->roles};
    struct error cause;
    for (uint32_t role = WARREN_INPUT; role <= WARREN_OUTPUT; role++)
        if (plugin->roles & role &&
            !descriptor_load(role == WARREN_INPUT ? &schema->input : &schema->output,
                             plugin->describe, role, &cause))
            return log_failure("%s: %s", path, cause.text);
    return EXIT_SUCCESS;
}

void plugin_schema_release(struct plugin_schema *schema)
{
    descriptor_release(&schema->input);
    descriptor_release(&schema->output);
}
