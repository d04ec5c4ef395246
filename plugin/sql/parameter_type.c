#include "parameter_type.h"

#include <libxml/parser.h>
#include <stdio.h>
#include <stdlib.h>

#include "value.h"

/* PostgreSQL's fixed numbers for these types, which CrateDB shares. */
enum { OID_BOOL = 16, OID_BYTEA = 17, OID_CHAR = 18, OID_NAME = 19, OID_JSON = 114, OID_XML = 142 };
enum { MAX_NAME_SIZE = 63 };

static Oid get_oid_value(const PGresult *result, int column)
{
    return (Oid)strtoul(PQgetvalue(result, 0, column), nullptr, 10);
}

/* The name has no length in it, nor a domain that has one: an explicit cast would truncate text
 * to fit, where the insert's assignment rejects it. */
bool parameter_type_resolve(struct parameter_type *type, Oid oid, struct database *database,
                            struct arena *arena, struct error *error)
{
    enum { NAME, CATEGORY, BASE_TYPE, ELEMENT_TYPE, COLUMN_COUNT };
    do {
        char number[16];
        snprintf(number, sizeof number, "%u", oid);
        if (!database_run(database,
                          "SELECT pg_catalog.format_type(oid, -1), typcategory, typbasetype, "
                          "typelem FROM pg_catalog.pg_type WHERE oid = $1",
                          1, (const char *[]){number}, error))
            return false;
        if (PQntuples(database->result) != 1 || PQnfields(database->result) != COLUMN_COUNT)
            return error_set(error, ERROR_PERMANENT, nullptr, "pg_type has no type with OID %u",
                             oid);
        type->value_oid = oid;
        oid = get_oid_value(database->result, BASE_TYPE);
    } while (oid != InvalidOid);

    type->is_array = *PQgetvalue(database->result, 0, CATEGORY) == 'A';
    type->element_oid = get_oid_value(database->result, ELEMENT_TYPE);
    type->name = arena_copy_string(arena, PQgetvalue(database->result, 0, NAME));
    if (!type->name)
        return error_set_no_memory(error);
    return true;
}

bool parameter_type_is_binary(const struct parameter_type *type)
{
    return type->value_oid == OID_BYTEA;
}

/* ---- Values ---- */

static bool is_utf8(warren_bytes text)
{
    for (uint64_t offset = 0; offset < text.size;) {
        int size = (int)MIN(text.size - offset, 4);
        if (xmlGetUTF8Char((const unsigned char *)text.data + offset, &size) < 0)
            return false;
        offset += (uint64_t)size;
    }
    return true;
}

/* Returns true if `text` is one pair of braces with only whitespace around it. The server checks
 * the syntax inside. */
static bool is_single_json_object(warren_bytes text)
{
    uint64_t depth = 0, object_count = 0;
    bool in_string = false;
    for (uint64_t i = 0; i < text.size; i++) {
        char character = text.data[i];
        if (in_string) {
            i += character == '\\';
            in_string = character != '"';
        } else if (character == '{') {
            object_count += depth == 0;
            depth++;
        } else if (depth > 0) {
            depth -= character == '}';
            in_string = character == '"';
        } else if (!strchr(" \t\r\n", character)) {
            return false;
        }
    }
    return object_count == 1 && depth == 0;
}

static bool is_crate_boolean(warren_bytes text)
{
    static const char *const literals[] = {"true",  "TRUE",  "t", "T", "1",
                                           "false", "FALSE", "f", "F", "0"};
    for (size_t i = 0; i < LENGTH(literals); i++)
        if (bytes_equal_string(text, literals[i]))
            return true;
    return false;
}

/* CrateDB replaces invalid UTF-8, reads JSON that is no object as {}, ignores what follows an
 * object, and reads any unknown boolean as false. */
static const char *check_crate_value(Oid oid, warren_bytes value)
{
    if (!is_utf8(value))
        return "the value is not valid UTF-8";
    if (oid == OID_JSON && !is_single_json_object(value))
        return "the value for an object column is not one JSON object";
    if (oid == OID_BOOL && !is_crate_boolean(value))
        return "the value for a boolean column is not true, false, t, f, 1 or 0";
    return nullptr;
}

const char *parameter_type_check_value(const struct parameter_type *type, warren_bytes value,
                                       bool is_crate)
{
    if (!value.data || parameter_type_is_binary(type))
        return nullptr;
    /* libpq would end the parameter there. */
    if (memchr(value.data, '\0', value.size))
        return "only a bytea column can hold a NUL byte";
    if (is_crate)
        return check_crate_value(type->value_oid, value);
    /* The input functions of these two types truncate. */
    if (type->value_oid == OID_NAME && value.size > MAX_NAME_SIZE)
        return "value too long for type name (63 bytes)";
    if (type->value_oid == OID_CHAR && value.size > 1)
        return "value too long for type \"char\" (1 byte)";
    return nullptr;
}

/* The server takes an xml parameter as UTF-8, whatever its declaration says. */
const char *parameter_type_convert_value(const struct parameter_type *type, warren_bytes *value,
                                         struct arena *arena)
{
    if (type->value_oid != OID_XML || !value->data)
        return nullptr;
    bytes_skip_prefix(value, UTF8_BOM);
    if (is_utf8(*value) && !memchr(value->data, '\0', value->size))
        return nullptr;
    xmlDoc *document = xmlReadMemory(value->data, (int)value->size, nullptr, nullptr,
                                     XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    if (!document)
        return "the value is not UTF-8, nor well-formed XML in the encoding that it declares";
    xmlChar *text = nullptr;
    int size = 0;
    xmlDocDumpMemoryEnc(document, &text, &size, "UTF-8");
    xmlFreeDoc(document);
    const char *copy = text ? arena_copy(arena, (const char *)text, (size_t)size) : nullptr;
    xmlFree(text);
    if (!copy)
        return "out of memory while converting the XML to UTF-8";
    *value = (warren_bytes){.data = copy, .size = (uint64_t)size};
    return nullptr;
}
