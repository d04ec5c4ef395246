/* Generates docs/settings.md. */
#include <stdio.h>

#include "formats.h"
#include "help.h"

static void print_cell(const char *text)
{
    for (; *text; text++)
        printf("%s%c", strchr("\\`*_<[|$", *text) ? "\\" : "", *text == '\n' ? ' ' : *text);
}

static void print_row(const struct setting_definition *field, bool is_first_in_dialog)
{
    static const char *const type_names[] = {
        [SETTING_TEXT] = "text",      [SETTING_BOOLEAN] = "boolean",
        [SETTING_INTEGER] = "number", [SETTING_DURATION] = "duration",
        [SETTING_CHOICE] = "choice",  [SETTING_FILE] = "file",
        [SETTING_TABLE] = "table",    [SETTING_CREDENTIAL] = "credential"};
    if (is_first_in_dialog)
        printf("\n### %s\n\n| Setting | Type | Description |\n|---|---|---|\n", field->dialog);
    g_autofree char *help = help_format_setting(field);
    printf("| `%s` | %s | %s", field->name,
           field->secret == REDACT_ALL ? "secret" : type_names[field->type],
           get_role_prefix(field));
    print_cell(help);
    puts(" |");
}

void print_settings_page(const struct plugin_schema *schemas, size_t count)
{
    puts("# Settings\n\n"
         "`make settings-page` writes this page from the descriptors in `ui-descriptors/`.\n"
         "[Flows](flows.md#settings) gives the syntax of each type, as a flag and in a file.");
    for (size_t i = 0; i < count; i++) {
        printf("\n## The %s plugin\n", schemas[i].name);
        plugin_schema_visit_settings(&schemas[i], print_row);
    }
}
