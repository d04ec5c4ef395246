/* Validates a plugin's dialogs against dialog.xsd, and against rules that a schema cannot
 * express. */
#include <libxml/parser.h>
#include <libxml/xmlschemas.h>

#include "checks.h"
#include "embedded.h"
#include "setting_value.h"

enum { MAX_DIALOGS = 1000 };

extern const struct embedded_file schema_files[];

[[noreturn]] static void fail_dialog(uint32_t index)
{
    const xmlError *error = xmlGetLastError();
    if (!error || !error->message)
        check_fail("dialog %u is empty", index);
    check_fail("dialog %u, line %d: %s", index, error->line, g_strchomp(g_strdup(error->message)));
}

/* The first error is the cause, and the others follow from it. */
static void on_schema_error(void *index, const char *, ...)
{
    fail_dialog(*(uint32_t *)index);
}

static uint32_t check_schema(const warren_plugin *plugin)
{
    xmlSchema *schema = xmlSchemaParse(
        xmlSchemaNewMemParserCtxt(schema_files->text, (int)strlen(schema_files->text)));
    xmlSchemaValidCtxt *validator = xmlSchemaNewValidCtxt(schema);
    uint32_t index = 0;
    xmlSchemaSetValidErrors(validator, on_schema_error, nullptr, &index);
    for (const char *xml; (xml = CALL(plugin, describe, index)); index++) {
        REQUIRE(index < MAX_DIALOGS, "describe never returns NULL");
        xmlDoc *document = xmlReadMemory(xml, (int)strlen(xml), nullptr, nullptr,
                                         XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
        if (!document || xmlSchemaValidateDoc(validator, document) != 0)
            fail_dialog(index);
    }
    return index;
}

/* A field that both roles share may refer to a field that only the other role has. */
static void check_conditions(const struct setting_definition *field,
                             const struct condition *condition, const struct descriptor *descriptor,
                             const struct descriptor *other_role_descriptor)
{
    for (; condition; condition = condition->next) {
        const struct setting_definition *referenced =
            descriptor_find_setting(descriptor, condition->field);
        REQUIRE(referenced || descriptor_find_setting(other_role_descriptor, condition->field),
                "%s has a condition on %s, which is no field", field->name, condition->field);
        REQUIRE(!referenced || !condition->patterns || referenced->index < field->index,
                "%s depends on the value of %s, which must then come before it", field->name,
                condition->field);
    }
}

static void check_value(const struct setting_definition *field, const char *attribute,
                        const char *text)
{
    struct error cause;
    REQUIRE(!text || setting_value_parse(field, text, &(struct setting_value){}, &cause),
            "%s has a bad %s: %s", field->name, attribute, cause.text);
}

static void check_fields(const struct descriptor *descriptor,
                         const struct descriptor *other_role_descriptor)
{
    for (const struct setting_definition *field = descriptor->fields; field; field = field->next) {
        REQUIRE(descriptor_find_setting(descriptor, field->name) == field, "%s is defined twice",
                field->name);
        REQUIRE(field->type != SETTING_CHOICE || field->choices, "%s has no choices", field->name);
        check_value(field, "min", field->min);
        check_value(field, "max", field->max);
        check_conditions(field, field->visible_when, descriptor, other_role_descriptor);
        check_conditions(field, field->required_when, descriptor, other_role_descriptor);
        for (const struct listed_value *default_value = field->defaults; default_value;
             default_value = default_value->next) {
            check_value(field, "default", default_value->value);
            check_conditions(field, default_value->when, descriptor, other_role_descriptor);
        }
    }
}

void check_dialogs(const struct plugin_under_test *target)
{
    uint32_t count = check_schema(target->plugin);
    const struct mock_host *input = mock_host_new(target->plugin, WARREN_INPUT);
    const struct mock_host *output = mock_host_new(target->plugin, WARREN_OUTPUT);
    check_fields(&input->descriptor, &output->descriptor);
    check_fields(&output->descriptor, &input->descriptor);
    check_pass("%u, with valid fields, defaults and conditions", count);
}
