#include "flow_patch.h"

#include <libxml/chvalid.h>
#include <libxml/xmlsave.h>

#include "environment.h"
#include "plugin_loader.h"

/* ---- Layout ---- */

/* Returns the last line feed in the white space before `node`, or null. */
static char *find_line_start(const xmlNode *node)
{
    const xmlNode *before = node ? node->prev : nullptr;
    return before && xmlIsBlankNode(before) ? strrchr((char *)before->content, '\n') : nullptr;
}

/* Returns the last comment that follows `element` on its line, or else `element`. */
static xmlNode *find_line_end(xmlNode *element)
{
    xmlNode *last = element;
    for (xmlNode *next = element->next; next; next = next->next)
        if (next->type == XML_COMMENT_NODE)
            last = next;
        else if (!xmlIsBlankNode(next) || strchr((char *)next->content, '\n'))
            break;
    return last;
}

/* Adds the element `name` on a new line after `previous`, or as the first child if that is null. */
static xmlNode *add_element(xmlNode *parent, xmlNode *previous, const char *name)
{
    const char *outer = find_line_start(parent) ? find_line_start(parent) : "\n";
    const char *inner = find_line_start(xmlFirstElementChild(parent));
    g_autofree char *line = inner ? g_strdup(inner) : g_strconcat(outer, "  ", nullptr);
    xmlNode *element = xmlNewDocNode(parent->doc, nullptr, (const xmlChar *)name, nullptr);
    if (!parent->children)
        xmlAddChild(parent, xmlNewDocText(parent->doc, (const xmlChar *)outer));
    if (previous)
        xmlAddNextSibling(find_line_end(previous), element);
    else
        xmlAddPrevSibling(parent->children, element);
    xmlAddPrevSibling(element, xmlNewDocText(parent->doc, (const xmlChar *)line));
    return element;
}

static void delete_node(xmlNode *node)
{
    xmlUnlinkNode(node);
    xmlFreeNode(node);
}

/* Also removes the line of `element`, unless a comment follows on it. */
static void remove_element(xmlNode *element)
{
    const char *start = find_line_start(element);
    if (start && find_line_end(element) == element) {
        const char *blanks = (const char *)element->prev->content;
        g_autofree char *rest = g_strndup(blanks, (gsize)(start - blanks));
        xmlNodeSetContent(element->prev, (const xmlChar *)rest);
    }
    delete_node(element);
}

/* ---- Values ---- */

static bool is_valid_xml_text(const char *text)
{
    for (; *text; text = g_utf8_next_char(text))
        if (!xmlIsCharQ(g_utf8_get_char(text)))
            return false;
    return true;
}

/* Trims `new_text`, unless `is_secret` is set or `element` preserves space. */
static bool set_text(xmlNode *element, const char *new_text, bool is_secret, GError **error)
{
    if (!is_valid_xml_text(new_text))
        return host_error_set(error, "%s holds a control character, which a flow file cannot",
                              (const char *)element->name);
    char *old = get_element_text(element);
    char *trimmed = trim_xml_text(xmlStrdup((const xmlChar *)new_text));
    const char *text = is_secret || preserves_space(element) ? new_text : trimmed;
    if (strcmp(old, text) != 0) {
        for (xmlNode *child = element->children, *next; child; child = next) {
            next = child->next;
            if (child->type != XML_COMMENT_NODE)
                delete_node(child);
        }
        xmlAddChild(element, xmlNewDocText(element->doc, (const xmlChar *)text));
        if (strcmp(text, trimmed) != 0)
            xmlNodeSetSpacePreserve(element, true);
    }
    wipe_and_free(old);
    wipe_and_free(trimmed);
    return true;
}

/* An absent attribute means `default_value`. */
static bool set_attribute(xmlNode *element, const char *name, const char *value,
                          const char *default_value, GError **error)
{
    g_autofree char *old = get_attribute(element, name);
    if (!is_valid_xml_text(value))
        return host_error_set(error, "the %s holds a control character", name);
    if (strcmp(old ? old : default_value, value) == 0)
        return true;
    if (strcmp(value, default_value) == 0)
        xmlUnsetProp(element, (const xmlChar *)name);
    else
        xmlSetProp(element, (const xmlChar *)name, (const xmlChar *)value);
    return true;
}

/* ---- The parts of a flow ---- */

/* Removes and returns the element at `index` of `unclaimed` if it has `name`; else returns null. */
static xmlNode *claim_element(GPtrArray *unclaimed, json_int_t index, const char *name)
{
    xmlNode *element = index >= 0 && index < unclaimed->len ? unclaimed->pdata[index] : nullptr;
    if (!element || strcmp((const char *)element->name, name) != 0)
        return nullptr;
    return g_steal_pointer(&unclaimed->pdata[index]);
}

static bool patch_side(xmlNode *side, uint32_t role, json_t *part_json, GStringChunk *locations,
                       GError **error)
{
    const char *plugin, *output_name = "";
    json_t *settings;
    if (json_unpack(part_json, "{ss so s?s}", "plugin", &plugin, "settings", &settings, "name",
                    &output_name) < 0 ||
        !json_is_array(settings))
        return host_error_set(error, "the %s needs a plugin and settings",
                              (const char *)side->name);
    g_autoptr(GPtrArray) unclaimed = g_ptr_array_new();
    for (xmlNode *node = xmlFirstElementChild(side); node; node = xmlNextElementSibling(node))
        g_ptr_array_add(unclaimed, node);

    xmlNode *previous = nullptr;
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const char *name, *value;
        json_int_t index = -1;
        int withheld = false;
        if (json_unpack(json_array_get(settings, i), "{ss ss s?I s?b}", "name", &name, "value",
                        &value, "at", &index, "withheld", &withheld) < 0 ||
            xmlValidateNCName((const xmlChar *)name, 0) != 0)
            return host_error_set(error, "a setting needs a name and a value");
        xmlNode *element = claim_element(unclaimed, index, name);
        if (!element && withheld)
            return host_error_set(error, "the file has no %s to keep", name);
        if (!element)
            element = add_element(side, previous, name);
        previous = element;
        const struct setting_definition *definition = find_setting_definition(plugin, role, name);
        bool is_secret = definition && definition->secret == REDACT_ALL;
        if (!withheld && !set_text(element, value, is_secret, error))
            return false;
        g_autofree char *location = g_strdup_printf("%s.%zu", (const char *)side->_private, i);
        element->_private = g_string_chunk_insert(locations, location);
    }
    for (guint i = 0; i < unclaimed->len; i++)
        if (unclaimed->pdata[i])
            remove_element(unclaimed->pdata[i]);
    return set_attribute(side, "name", output_name, "", error) &&
           set_attribute(side, "plugin", plugin, get_default_plugin(side), error);
}

static bool patch_run(xmlNode *run, json_t *part_json, GError **error)
{
    const char *command;
    int is_worker = false, is_json = false;
    if (json_unpack(part_json, "{ss s?b s?b}", "command", &command, "worker", &is_worker, "json",
                    &is_json) < 0)
        return host_error_set(error, "the run needs a command");
    if (!set_text(run, command, false, error))
        return false;
    if (run_is_json(run) != is_json &&
        !set_attribute(run, "format", is_json ? "json" : "body", "body", error))
        return false;
    if (run_is_worker(run) == is_worker)
        return true;
    return set_attribute(run, "worker", is_worker ? "true" : "false", "false", error);
}

struct patch {
    xmlNode *flow;
    const json_t *json;
    GStringChunk *locations;
    xmlNode *previous; /* the last part that was patched */
};

/* `element` is the one that `part` has in the file, or null. */
static bool patch_part(struct patch *patch, const char *part, const char *element_name,
                       xmlNode *element, GError **error)
{
    json_t *part_json = json_object_get(patch->json, part);
    if (!json_is_object(part_json)) {
        if (element)
            remove_element(element);
        return true;
    }
    if (!element)
        element = add_element(patch->flow, patch->previous, element_name);
    patch->previous = element;
    element->_private = g_string_chunk_insert(patch->locations, part);
    if (strcmp(part, "run") == 0)
        return patch_run(element, part_json, error);
    return patch_side(element, strcmp(part, "input") == 0 ? WARREN_INPUT : WARREN_OUTPUT, part_json,
                      patch->locations, error);
}

bool flow_patch_apply(xmlNode *flow, const json_t *flow_json, GStringChunk *locations,
                      GError **error)
{
    static const char *const single_parts[] = {"input", "run", "call"};
    struct patch patch = {.flow = flow, .json = flow_json, .locations = locations};
    for (size_t i = 0; i < G_N_ELEMENTS(single_parts); i++)
        if (!patch_part(&patch, single_parts[i], single_parts[i],
                        find_child_element(flow, single_parts[i]), error))
            return false;
    /* An editor keeps the keys of the outputs that remain, and numbers new ones after them. */
    g_autoptr(GPtrArray) outputs = find_outputs(flow);
    for (guint i = 0; i < 2 * MAX_OUTPUT_COUNT; i++) {
        g_autofree char *part = format_output_part(i);
        if (!patch_part(&patch, part, "output", i < outputs->len ? outputs->pdata[i] : nullptr,
                        error))
            return false;
    }
    return true;
}

/* ---- Writing ---- */

static int append_chunk(void *text, const char *chunk, int size)
{
    g_string_append_len(text, chunk, size);
    return size;
}

GString *flow_patch_serialize(xmlDoc *document, warren_bytes old_content)
{
    enum { UNDECLARED = -1 }; /* libxml2's mark for a file without <?xml?> */
    GString *text = g_string_new(nullptr);
    xmlSaveCtxt *saver =
        xmlSaveToIO(append_chunk, nullptr, text,
                    document->encoding ? (const char *)document->encoding : "UTF-8",
                    document->standalone == UNDECLARED ? XML_SAVE_NO_DECL : 0);
    xmlSaveDoc(saver, document);
    xmlSaveClose(saver);
    if (old_content.size && memmem(old_content.data, old_content.size, "\r\n", 2) &&
        strlen(text->str) == text->len)
        g_string_replace(text, "\n", "\r\n", 0);
    return text;
}
