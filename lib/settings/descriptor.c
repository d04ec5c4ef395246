#include "descriptor.h"

#include <libxml/parser.h>
#include <pthread.h>

#include "parse.h"
#include "value.h"

#define for_each_element(child, parent)                                                            \
    for (xmlNode *child = xmlFirstElementChild(parent); child; child = xmlNextElementSibling(child))

static bool element_has_name(const xmlNode *node, const char *name)
{
    return strcmp((const char *)node->name, name) == 0;
}

static const char *move_to_arena(struct arena *arena, xmlChar *text)
{
    const char *copy = text ? arena_copy_string(arena, (const char *)text) : nullptr;
    xmlFree(text);
    return copy;
}

static const char *read_attribute(struct arena *arena, xmlNode *node, const char *name)
{
    return move_to_arena(arena, xmlGetProp(node, (const xmlChar *)name));
}

/* The index of the attribute's value in `words`: 0 if it is absent, -1 if it is none of them. */
static int read_keyword(xmlNode *node, const char *name, const char *const *words)
{
    xmlChar *text = xmlGetProp(node, (const xmlChar *)name);
    int index = text ? -1 : 0;
    for (int i = 0; text && words[i]; i++)
        if (strcmp((const char *)text, words[i]) == 0)
            index = i;
    xmlFree(text);
    return index;
}

static bool read_flag(xmlNode *node, const char *name)
{
    return read_keyword(node, name, (const char *const[]){"false", "true", nullptr}) == 1;
}

static struct condition *read_conditions(struct arena *arena, xmlNode *parent)
{
    struct condition *first = nullptr, **tail = &first;
    for_each_element (node, parent) {
        struct condition *condition = arena_alloc(arena, 1, sizeof *condition);
        if (!condition)
            break;
        const char *field = read_attribute(arena, node, "field");
        condition->field = field ? field : "";
        condition->patterns = read_attribute(arena, node, "is");
        condition->negated = element_has_name(node, "unless");
        *tail = condition;
        tail = &condition->next;
    }
    return first;
}

static void append_listed_value(struct arena *arena, struct listed_value **tail, const char *value,
                                struct condition *when)
{
    while (*tail)
        tail = &(*tail)->next;
    if (value && (*tail = arena_alloc(arena, 1, sizeof **tail)))
        **tail = (struct listed_value){.value = value, .when = when};
}

static void read_children(struct arena *arena, xmlNode *parent, struct setting_definition *field)
{
    for_each_element (node, parent) {
        if (element_has_name(node, "help")) {
            field->help = move_to_arena(arena, xmlNodeGetContent(node));
        } else if (element_has_name(node, "choice")) {
            append_listed_value(arena, &field->choices, read_attribute(arena, node, "value"),
                                nullptr);
        } else if (element_has_name(node, "default")) {
            append_listed_value(arena, &field->defaults, read_attribute(arena, node, "value"),
                                read_conditions(arena, node));
        } else if (element_has_name(node, "visible")) {
            field->visible_when = read_conditions(arena, node);
        } else if (element_has_name(node, "required")) {
            field->required = true;
            field->required_only_to_run = read_flag(node, "only-to-run");
            field->required_when = read_conditions(arena, node);
        }
    }
}

static bool read_field(struct arena *arena, xmlNode *node, struct setting_definition *field)
{
    static const char *const types[] = {"text", "boolean",    "integer", "duration", "choice",
                                        "file", "credential", "table",   nullptr};
    int type = read_keyword(node, "type", types);
    int role =
        read_keyword(node, "role", (const char *const[]){"both", "input", "output", nullptr});
    int secret =
        read_keyword(node, "secret", (const char *const[]){"false", "true", "userinfo", nullptr});
    const char *unit = read_attribute(arena, node, "unit");
    const char *max_length = read_attribute(arena, node, "max-length");

    field->name = read_attribute(arena, node, "name");
    field->type = (enum setting_type)type;
    field->secret = (enum redaction_mode)secret;
    field->roles = role ? (uint32_t)role : WARREN_INPUT | WARREN_OUTPUT;
    field->repeat = read_flag(node, "repeat") || type == SETTING_TABLE;
    field->variables = read_flag(node, "variables");
    field->min = read_attribute(arena, node, "min");
    field->max = read_attribute(arena, node, "max");
    field->other_choices = read_attribute(arena, node, "other");
    read_children(arena, node, field);
    append_listed_value(arena, &field->defaults, read_attribute(arena, node, "default"), nullptr);
    return field->name && field->help && type >= 0 && role >= 0 && secret >= 0 &&
           (!unit || parse_duration(unit, 0, &field->unit)) &&
           (!max_length || parse_integer(max_length, &field->max_length));
}

static bool read_dialog(struct descriptor *descriptor, xmlNode *dialog, uint32_t role,
                        struct error *error)
{
    struct arena *arena = &descriptor->arena;
    const char *label = read_attribute(arena, dialog, "label");
    if (!element_has_name(dialog, "dialog") || !label)
        return error_set(error, ERROR_PERMANENT, nullptr,
                         "a descriptor is not a labelled <dialog>");

    struct setting_definition **tail = &descriptor->fields;
    while (*tail)
        tail = &(*tail)->next;
    for_each_element (node, dialog) {
        if (element_has_name(node, "property"))
            append_listed_value(arena, &descriptor->properties, read_attribute(arena, node, "name"),
                                nullptr);
        if (!element_has_name(node, "field"))
            continue;
        struct setting_definition *field = arena_alloc(arena, 1, sizeof *field);
        if (!field || !read_field(arena, node, field))
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "dialog %s has a bad field on line %ld", label, xmlGetLineNo(node));
        append_listed_value(arena, &descriptor->all_names, field->name, nullptr);
        if (field->roles & role) {
            field->dialog = label;
            field->index = descriptor->count++;
            *tail = field;
            tail = &field->next;
        }
    }
    return arena->failed ? error_set_no_memory(error) : true;
}

static bool read_dialogs(struct descriptor *descriptor, describe_fn *describe, uint32_t role,
                         struct error *error)
{
    int options = XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_NOBLANKS |
                  XML_PARSE_COMPACT;
    const char *xml;
    xmlInitParser();
    for (uint32_t i = 0; (xml = describe(i)); i++) {
        xmlDoc *document = xmlReadMemory(xml, (int)strlen(xml), nullptr, nullptr, options);
        if (!document)
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "descriptor %u is not well-formed XML", i);
        bool read = read_dialog(descriptor, xmlDocGetRootElement(document), role, error);
        xmlFreeDoc(document);
        if (!read)
            return false;
    }
    return true;
}

/* Cached for the life of the process, since a host and its plugin need the same descriptor
 * several times for each flow. */
struct descriptor_cache_entry {
    struct descriptor_cache_entry *next;
    describe_fn *describe;
    uint32_t role;
    struct descriptor descriptor; /* its arena also holds this entry */
};

static struct descriptor_cache_entry *cache;
/* It also keeps libxml2's first use from racing with another. */
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

static struct descriptor_cache_entry *add_cache_entry(struct descriptor *descriptor,
                                                      describe_fn *describe, uint32_t role,
                                                      struct error *error)
{
    struct descriptor_cache_entry *entry = arena_alloc(&descriptor->arena, 1, sizeof *entry);
    if (!entry)
        error_set_no_memory(error);
    if (!entry || !read_dialogs(descriptor, describe, role, error))
        return nullptr;
    *entry = (struct descriptor_cache_entry){cache, describe, role, *descriptor};
    cache = entry;
    return entry;
}

bool descriptor_load(struct descriptor *descriptor, describe_fn *describe, uint32_t role,
                     struct error *error)
{
    *descriptor = (struct descriptor){};
    pthread_mutex_lock(&cache_lock);
    struct descriptor_cache_entry *entry = cache;
    while (entry && (entry->describe != describe || entry->role != role))
        entry = entry->next;
    if (!entry)
        entry = add_cache_entry(descriptor, describe, role, error);
    if (entry) {
        *descriptor = entry->descriptor;
        descriptor->arena = (struct arena){};
    }
    pthread_mutex_unlock(&cache_lock);
    return entry != nullptr;
}

void descriptor_release(struct descriptor *descriptor)
{
    arena_release(&descriptor->arena);
}

const struct setting_definition *descriptor_find_setting(const struct descriptor *descriptor,
                                                         const char *name)
{
    const struct setting_definition *field = descriptor->fields;
    while (field && strcmp(field->name, name) != 0)
        field = field->next;
    return field;
}

bool descriptor_has_setting_in_any_role(const struct descriptor *descriptor, const char *name)
{
    for (const struct listed_value *each = descriptor->all_names; each; each = each->next)
        if (strcmp(name, each->value) == 0)
            return true;
    return false;
}

bool descriptor_has_property(const struct descriptor *descriptor, warren_bytes name)
{
    for (const struct listed_value *each = descriptor->properties; each; each = each->next)
        if (bytes_equal_string(name, each->value))
            return true;
    return false;
}

const char *setting_get_unconditional_default(const struct setting_definition *field)
{
    for (const struct listed_value *each = field->defaults; each; each = each->next)
        if (!each->when)
            return each->value;
    return nullptr;
}
