#include "variables.h"

#define HEADER_PREFIX "header."
#define JSON_PREFIX "body."
#define XML_PREFIX "xpath:"

void variable_scope_release(struct variable_scope *scope)
{
    json_field_release(scope->json);
    xml_field_release(scope->xml);
    scope->json = nullptr;
    scope->xml = nullptr;
}

bool variable_check_name(warren_bytes name, const struct descriptor *descriptor,
                         struct error *error)
{
    warren_bytes path = name;
    if (bytes_skip_prefix(&path, XML_PREFIX)) {
        if (!xml_field_is_valid_path(path))
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "\"%.*s\" is not an XPath 1.0 expression", BYTES_ARGUMENTS(path));
        return true;
    }
    bool has_path =
        bytes_skip_prefix(&path, HEADER_PREFIX) || bytes_skip_prefix(&path, JSON_PREFIX);
    if (has_path ? path.size > 0
                 : bytes_equal_string(name, "body") || descriptor_has_property(descriptor, name))
        return true;
    return error_set(
        error, ERROR_PERMANENT, nullptr,
        "${%.*s} is neither a message property nor ${header.NAME}, ${body.FIELD} or ${xpath:PATH}",
        BYTES_ARGUMENTS(name));
}

bool variable_reads_body(warren_bytes name)
{
    return bytes_skip_prefix(&name, JSON_PREFIX) || bytes_skip_prefix(&name, XML_PREFIX);
}

static bool find_in_body(struct variable_scope *scope, warren_bytes name, warren_value *value,
                         bool *is_found, struct error *error)
{
    if (bytes_skip_prefix(&name, JSON_PREFIX)) {
        if (!scope->json)
            scope->json = json_field_parse(scope->body, error);
        *is_found = scope->json && json_field_find(scope->json, scope->body, name, value);
        return scope->json != nullptr;
    }
    warren_bytes text;
    bytes_skip_prefix(&name, XML_PREFIX);
    if (!scope->xml)
        scope->xml = xml_field_parse(scope->body, error);
    if (!scope->xml || !xml_field_find(scope->xml, name, scope->arena, &text, error))
        return false;
    *is_found = text.data != nullptr;
    if (*is_found)
        *value = value_from_text(text);
    return true;
}

bool variable_find(struct variable_scope *scope, warren_bytes name, warren_value *value,
                   bool *is_found, struct error *error)
{
    *value = (warren_value){.type = WARREN_VOID};
    *is_found = false;
    if (variable_reads_body(name)) {
        bool is_read = find_in_body(scope, name, value, is_found, error);
        scope->is_invalid |= !is_read && error->kind == ERROR_PERMANENT;
        return is_read;
    }
    warren_value body = value_from_text(scope->body);
    const warren_value *found =
        bytes_skip_prefix(&name, HEADER_PREFIX) ? fields_find(scope->message->headers, name)
        : bytes_equal_string(name, "body")      ? &body
                                                : fields_find(scope->message->properties, name);
    *is_found = found != nullptr;
    if (found)
        *value = *found;
    return true;
}
