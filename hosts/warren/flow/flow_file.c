#include "flow_file.h"

#include <errno.h>
#include <libxml/parser.h>

#include "name_suggestion.h"
#include "parse.h"
#include "plugin_loader.h"
#include "value.h"

struct reader {
    const char *path;
    struct flow_config *config;
    GPtrArray *errors; /* may be null */
    bool has_error;
};

static char *format_location(const struct reader *reader, long line)
{
    return line > 0 ? g_strdup_printf("%s:%ld", reader->path, line) : g_strdup(reader->path);
}

static char *get_location(const struct reader *reader, const xmlNode *node)
{
    return node->_private ? g_strdup(node->_private) : format_location(reader, xmlGetLineNo(node));
}

/* If `node` is null, the location is the whole file. `setting` may be null. */
static G_GNUC_PRINTF(4, 5) void report_error(struct reader *reader, const xmlNode *node,
                                             const char *setting, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *location = node ? get_location(reader, node) : format_location(reader, 0);
    error_list_report(reader->errors, location, setting, "%s", text);
    reader->has_error = true;
}

/* ---- XML ---- */

/* libxml2's messages quote the file, which may contain a secret with an unescaped & or <. */
static const char *describe_xml_error(const xmlError *error)
{
    switch (error->code) {
    case XML_ERR_UNDECLARED_ENTITY:
    case XML_WAR_UNDECLARED_ENTITY:
    case XML_ERR_ENTITYREF_SEMICOL_MISSING:
    case XML_ERR_NAME_REQUIRED:
        return "write & as &amp; and < as &lt;, or put the value in <![CDATA[ ]]>";
    case XML_ERR_INVALID_CHAR:
    case XML_ERR_INVALID_ENCODING:
    case XML_ERR_UNSUPPORTED_ENCODING:
        return "a character does not fit the file's encoding: save it as UTF-8, or declare the "
               "encoding in <?xml?>";
    case XML_ERR_TAG_NAME_MISMATCH:
    case XML_ERR_TAG_NOT_FINISHED:
    case XML_ERR_GT_REQUIRED:
        return "a tag is not closed, or is closed with another name";
    default:
        return error->str1 ? "a tag or an attribute is malformed" : error->message;
    }
}

static void report_xml_error(struct reader *reader, long line, const char *prefix,
                             const char *detail)
{
    g_autofree char *location = format_location(reader, line);
    if (!reader->has_error)
        error_list_report(reader->errors, location, nullptr, "%s%s", prefix, detail);
    reader->has_error = true;
}

static void on_xml_error(void *context, const xmlError *error)
{
    g_autofree char *detail = g_strdup(describe_xml_error(error));
    if (error->level >= XML_ERR_ERROR)
        report_xml_error(context, error->line, "not well-formed XML: ", g_strchomp(detail));
}

xmlDoc *flow_file_parse(const char *path, warren_bytes content, GPtrArray *errors)
{
    struct reader reader = {.path = path, .errors = errors};
    if (content.size > MAX_FLOW_FILE_SIZE || content.size == 0) {
        report_error(&reader, nullptr, nullptr, "the flow file is %s",
                     content.size ? "above the limit of 1 MiB" : "empty");
        return nullptr;
    }
    xmlSetStructuredErrorFunc(&reader, (xmlStructuredErrorFunc)on_xml_error);
    xmlDoc *document = xmlReadMemory(content.data, (int)content.size, nullptr, nullptr,
                                     XML_PARSE_NONET | XML_PARSE_BIG_LINES);
    xmlSetStructuredErrorFunc(nullptr, nullptr);
    if (!document)
        report_xml_error(&reader, 1, "not well-formed XML", "");
    else if (document->intSubset && document->intSubset->children)
        report_xml_error(&reader, 1, "a flow file cannot declare entities; ",
                         "${NAME} reads the environment");
    if (reader.has_error)
        g_clear_pointer(&document, xmlFreeDoc);
    return document;
}

static const char *get_node_name(const xmlNode *node)
{
    return (const char *)node->name;
}

char *trim_xml_text(xmlChar *content)
{
    if (!content)
        return nullptr;
    const char *start = (const char *)content, *end = start + strlen(start);
    while (*start && g_unichar_isspace(g_utf8_get_char(start)))
        start = g_utf8_next_char(start);
    while (end > start && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    char *text = g_strndup(start, (gsize)(end - start));
    xmlFree(content);
    return text;
}

bool preserves_space(const xmlNode *element)
{
    xmlChar *mode = xmlGetNsProp(element, (const xmlChar *)"space", XML_XML_NAMESPACE);
    bool preserves = xmlStrEqual(mode, (const xmlChar *)"preserve");
    xmlFree(mode);
    return preserves;
}

char *get_element_text(const xmlNode *element)
{
    xmlChar *content = xmlNodeGetContent(element);
    if (!preserves_space(element))
        return trim_xml_text(content);
    char *text = g_strdup((const char *)content);
    xmlFree(content);
    return text;
}

/* `names` is null-terminated. */
static void reject_other_attributes(struct reader *reader, xmlNode *element,
                                    const char *const *names)
{
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
        if (!attribute->ns && !g_strv_contains(names, (const char *)attribute->name))
            report_error(reader, element, nullptr, "<%s> has no attribute %s",
                         get_node_name(element), (const char *)attribute->name);
}

char *get_attribute(const xmlNode *element, const char *name)
{
    return trim_xml_text(xmlGetNoNsProp(element, (const xmlChar *)name));
}

static char *read_value(struct reader *reader, xmlNode *element)
{
    if (xmlFirstElementChild(element))
        report_error(reader, element, nullptr,
                     "<%s> holds text, not elements; for a list, repeat it",
                     get_node_name(element));
    return get_element_text(element);
}

static void reject_stray_text(struct reader *reader, xmlNode *parent)
{
    for (xmlNode *node = parent->children; node; node = node->next) {
        bool is_text = node->type == XML_TEXT_NODE || node->type == XML_CDATA_SECTION_NODE;
        g_autofree char *text = is_text ? trim_xml_text(xmlNodeGetContent(node)) : nullptr;
        if (text && *text)
            report_error(reader, node->prev ? node->prev : parent, nullptr,
                         "<%s> holds text outside any element", get_node_name(parent));
    }
}

/* ---- The flow ---- */

/* Returns null if the plugin cannot be loaded. */
static struct connector_instance *read_connector(struct reader *reader, xmlNode *element,
                                                 const char *default_plugin, const char *part,
                                                 const char *label)
{
    bool is_input = strcmp(part, "input") == 0;
    g_autofree char *plugin = get_attribute(element, "plugin");
    g_autofree char *location = get_location(reader, element);
    struct connector_instance *instance =
        connector_instance_new(plugin ? plugin : default_plugin,
                               is_input ? WARREN_INPUT : WARREN_OUTPUT, location, reader->errors);
    if (!instance) {
        reader->has_error = true;
        return nullptr;
    }
    const char *flow = reader->config->name;
    instance->config.name = flow;
    instance->part = g_strdup(element->_private ? element->_private : part);
    instance->label = g_strdup(label);
    instance->subject = is_input ? g_strdup(flow) : g_strdup_printf("%s (%s)", flow, label);
    instance->directory = g_strdup(reader->config->directory);

    reject_stray_text(reader, element);
    for (xmlNode *node = xmlFirstElementChild(element); node; node = xmlNextElementSibling(node)) {
        reject_other_attributes(reader, node, (const char *[]){nullptr});
        g_autofree char *text = read_value(reader, node);
        g_autofree char *line = get_location(reader, node);
        connector_instance_add_setting(instance, get_node_name(node), text, line);
        explicit_bzero(text, strlen(text));
    }
    reader->has_error |= !connector_instance_validate(instance);
    return instance;
}

static void read_input(struct reader *reader, xmlNode *element)
{
    reader->config->input = read_connector(reader, element, DEFAULT_PLUGIN, "input", "input");
}

static void read_call(struct reader *reader, xmlNode *element)
{
    struct connector_instance *call =
        read_connector(reader, element, DEFAULT_CALL_PLUGIN, "call", "call");
    reader->config->call = call;
    if (call && !call->calls.send)
        report_error(reader, element, nullptr,
                     "the plugin %s returns no result, so it can only be an <output>",
                     call->plugin->name);
}

char *format_output_part(size_t index)
{
    return index ? g_strdup_printf("output%zu", index + 1) : g_strdup("output");
}

static bool has_other_output(xmlNode *output)
{
    for (xmlNode *node = xmlFirstElementChild(output->parent); node;
         node = xmlNextElementSibling(node))
        if (node != output && xmlStrEqual(node->name, output->name))
            return true;
    return false;
}

/* One of several outputs that has no name is named by its 1-based index. */
static void read_output(struct reader *reader, xmlNode *element)
{
    struct flow_config *config = reader->config;
    g_autofree char *name = get_attribute(element, "name");
    if (name && !g_regex_match_simple("^[A-Za-z0-9_.-]{1,64}$", name, G_REGEX_DOLLAR_ENDONLY, 0))
        report_error(reader, element, "name",
                     "an output's name has 1 to 64 of A-Z, a-z, 0-9, _, . and -");
    if (!name && has_other_output(element))
        name = g_strdup_printf("%zu", config->output_count + 1);
    if (name && flow_config_find_output(config, bytes_from_string(name)) >= 0)
        report_error(reader, element, "name", "another output is named %s", name);

    g_autofree char *part = format_output_part(config->output_count);
    g_autofree char *label = g_strjoin(" ", "output", name, nullptr);
    struct connector_instance *output =
        read_connector(reader, element, DEFAULT_PLUGIN, part, label);
    if (output) {
        output->name = g_steal_pointer(&name);
        config->outputs[config->output_count++] = output;
    }
}

/* Returns the first unquoted shell operator in `text`, or 0. No shell runs the command, so the
 * operator would silently become an argument. */
static char find_unquoted_operator(const char *text)
{
    char quote = 0;
    for (; *text; text++) {
        if (*text == '\\' && quote != '\'' && text[1])
            text++;
        else if (quote ? *text == quote : *text == '\'' || *text == '"')
            quote = (char)(quote ? 0 : *text);
        else if (!quote && strchr("|&;<>`$", *text))
            return *text;
    }
    return 0;
}

static void read_command(struct reader *reader, xmlNode *element)
{
    g_autofree char *text = read_value(reader, element);
    reader->config->command_location = get_location(reader, element);
    g_autofree char *worker = get_attribute(element, "worker");
    g_autofree char *format = get_attribute(element, "format");
    reader->config->is_json = format && g_ascii_strcasecmp(format, "json") == 0;
    if (format && !reader->config->is_json && g_ascii_strcasecmp(format, "body") != 0)
        report_error(reader, element, "format", "\"%s\" is not one of body, json", format);
    if (worker && !parse_boolean(worker, &reader->config->is_worker))
        report_error(reader, element, "worker", "\"%s\" is not true or false", worker);
    if (!g_shell_parse_argv(text, nullptr, &reader->config->command, nullptr))
        report_error(reader, element, "run", "%s", *text ? "a quote is not closed" : "is empty");
    else if (find_unquoted_operator(text))
        report_error(reader, element, "run",
                     "no shell reads this, so %c has no effect: quote it, or write sh -c '...'",
                     find_unquoted_operator(text));
}

enum { PART_INPUT, PART_RUN, PART_CALL, PART_OUTPUT, PART_COUNT };

static const struct {
    const char *name;
    void (*read)(struct reader *reader, xmlNode *element);
    const char *attributes[3];
    unsigned max_count;
} parts[PART_COUNT] = {
    [PART_INPUT] = {"input", read_input, {"plugin"}, 1},
    [PART_RUN] = {"run", read_command, {"worker", "format"}, 1},
    [PART_CALL] = {"call", read_call, {"plugin"}, 1},
    [PART_OUTPUT] = {"output", read_output, {"plugin", "name"}, MAX_OUTPUT_COUNT},
};

static void read_part(struct reader *reader, xmlNode *element, unsigned counts[PART_COUNT])
{
    const char *name = get_node_name(element);
    struct name_suggestion suggestion = {.typed = name};
    size_t part = 0;
    for (; part < PART_COUNT && strcmp(name, parts[part].name) != 0; part++)
        name_suggestion_consider(&suggestion, parts[part].name);
    if (part == PART_COUNT) {
        report_error(reader, element, nullptr, "a flow has no <%s>; did you mean <%s>?", name,
                     suggestion.best ? suggestion.best : "input>, <run>, <call> or <output");
    } else if (++counts[part] > parts[part].max_count) {
        if (part != PART_OUTPUT)
            report_error(reader, element, nullptr, "a flow has only one <%s>", name);
        else if (counts[part] == MAX_OUTPUT_COUNT + 1)
            report_error(reader, element, nullptr, "a flow has at most %d outputs",
                         MAX_OUTPUT_COUNT);
    } else if ((part == PART_RUN || part == PART_CALL) && counts[PART_RUN] && counts[PART_CALL]) {
        report_error(reader, element, nullptr, "a flow has <run> or <call>, not both");
    } else {
        reject_other_attributes(reader, element, parts[part].attributes);
        parts[part].read(reader, element);
    }
}

static void read_flow(struct reader *reader, xmlNode *flow)
{
    unsigned counts[PART_COUNT] = {};
    reject_stray_text(reader, flow);
    for (xmlNode *node = xmlFirstElementChild(flow); node; node = xmlNextElementSibling(node))
        read_part(reader, node, counts);
    if (!counts[PART_INPUT] && !reader->has_error)
        report_error(reader, flow, nullptr, "the flow has no <input>");
}

char *flow_name_from_path(const char *path)
{
    char *name = g_filename_display_basename(path);
    char *extension = strrchr(name, '.');
    if (extension && extension != name)
        *extension = '\0';
    return name;
}

bool flow_config_read(xmlDoc *document, const char *path, struct flow_config *config,
                      GPtrArray *errors)
{
    struct reader reader = {.path = path, .config = config, .errors = errors};
    g_autofree char *absolute = g_canonicalize_filename(path, nullptr);
    *config = (struct flow_config){.directory = g_path_get_dirname(absolute)};
    xmlNode *root = xmlDocGetRootElement(document);
    if (strcmp(get_node_name(root), "flow") != 0) {
        report_error(&reader, root, nullptr, "a flow file starts with <flow>, not <%s>",
                     get_node_name(root));
        return false;
    }
    reject_other_attributes(&reader, root, (const char *[]){"name", nullptr});
    g_autofree char *name = get_attribute(root, "name");
    config->name = name && *name ? g_steal_pointer(&name) : flow_name_from_path(path);
    read_flow(&reader, root);
    if (config->input) {
        config->input->flow_path = g_steal_pointer(&absolute);
        flow_config_digest_workflow(config);
    }
    return !reader.has_error;
}

static void free_content(gpointer data)
{
    GString *content = data;
    explicit_bzero(content->str, content->len);
    g_string_free(content, true);
}

GBytes *flow_file_read_content(const char *path, GPtrArray *errors)
{
    static char bytes[MAX_FLOW_FILE_SIZE + 1];
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    GString *content = file && !ferror(file) ? g_string_new_len(bytes, (gssize)size) : nullptr;
    if (!content)
        error_list_report(errors, path, nullptr, "cannot read the flow file: %s",
                          g_strerror(errno));
    if (file)
        fclose(file);
    explicit_bzero(bytes, size);
    return content ? g_bytes_new_with_free_func(content->str, size, free_content, content)
                   : nullptr;
}

xmlDoc *flow_file_parse_bytes(const char *path, GBytes *content, GPtrArray *errors)
{
    gsize size = 0;
    const char *data = content ? g_bytes_get_data(content, &size) : nullptr;
    return content ? flow_file_parse(path, (warren_bytes){.data = data, .size = size}, errors)
                   : nullptr;
}

bool flow_file_read_bytes(const char *path, GBytes *content, struct flow_config *config,
                          GPtrArray *errors)
{
    *config = (struct flow_config){};
    xmlDoc *document = flow_file_parse_bytes(path, content, errors);
    bool succeeded = document && flow_config_read(document, path, config, errors);
    xmlFreeDoc(document);
    return succeeded;
}

bool flow_file_read(const char *path, struct flow_config *config)
{
    g_autoptr(GBytes) content = flow_file_read_content(path, nullptr);
    return flow_file_read_bytes(path, content, config, nullptr);
}
