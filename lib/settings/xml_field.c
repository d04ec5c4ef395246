#include "xml_field.h"

#include <libxml/parser.h>
#include <libxml/xpathInternals.h>
#include <stdlib.h>

struct xml_body {
    xmlDoc *document;
    xmlXPathContext *context;
};

/* Without a handler, libxml2 prints to stderr. */
static void ignore_error(void *, const xmlError *)
{
}

static void ignore_message(void *, const char *, ...)
{
}

static xmlXPathContext *create_context(xmlDoc *document)
{
    xmlXPathContext *context = xmlXPathNewContext(document);
    if (context)
        context->error = (xmlStructuredErrorFunc)ignore_error;
    return context;
}

/* The parser limits the depth, and so this recursion. */
static void remove_default_namespaces(xmlNode *element)
{
    for (; element; element = xmlNextElementSibling(element)) {
        if (element->ns && !element->ns->prefix)
            element->ns = nullptr;
        remove_default_namespaces(xmlFirstElementChild(element));
    }
}

/* The first error is the cause, and later ones only follow from it. */
static void record_first_error(void *context, const xmlError *cause)
{
    struct error *error = ((xmlParserCtxt *)context)->_private;
    const char *message = cause->message ? cause->message : "";
    if (!*error->text && cause->level == XML_ERR_FATAL)
        error_set(error, ERROR_PERMANENT, nullptr, "the body is not XML: line %d, column %d: %.*s",
                  cause->line, cause->int2, (int)strcspn(message, "\n"), message);
}

static xmlDoc *read_document(warren_bytes body, struct error *error)
{
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser) {
        error_set_no_memory(error);
        return nullptr;
    }
    *error->text = '\0';
    parser->_private = error;
    parser->sax->serror = (xmlStructuredErrorFunc)record_first_error;
    xmlDoc *document =
        xmlCtxtReadMemory(parser, body.size ? body.data : "", (int)body.size, nullptr, nullptr,
                          XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    xmlFreeParserCtxt(parser);
    if (!document && !*error->text)
        error_set(error, ERROR_PERMANENT, nullptr, "the body is not XML: it is empty");
    if (!document || !document->intSubset || !document->intSubset->entities)
        return document;
    xmlFreeDoc(document);
    error_set(error, ERROR_PERMANENT, nullptr,
              "the XML body declares entities, which are not expanded");
    return nullptr;
}

/* Some errors of encodings and of XPath bypass their context, and go to the thread's handler. */
struct error_handler {
    xmlGenericErrorFunc function;
    void *context;
};

static struct error_handler silence_errors(void)
{
    struct error_handler previous = {.function = xmlGenericError,
                                     .context = xmlGenericErrorContext};
    xmlSetGenericErrorFunc(nullptr, ignore_message);
    return previous;
}

static void restore_errors(struct error_handler *previous)
{
    xmlSetGenericErrorFunc(previous->context, previous->function);
}

struct xml_body *xml_field_parse(warren_bytes body, struct error *error)
{
    [[maybe_unused, gnu::cleanup(restore_errors)]] struct error_handler handler = silence_errors();
    xmlDoc *document = read_document(body, error);
    if (!document)
        return nullptr;
    struct xml_body *parsed = malloc(sizeof *parsed);
    xmlXPathContext *context = parsed ? create_context(document) : nullptr;
    if (!context) {
        free(parsed);
        xmlFreeDoc(document);
        error_set_no_memory(error);
        return nullptr;
    }
    xmlNode *root = xmlDocGetRootElement(document);
    remove_default_namespaces(root);
    for (const xmlNs *namespace = root->nsDef; namespace; namespace = namespace->next)
        if (namespace->prefix)
            xmlXPathRegisterNs(context, namespace->prefix, namespace->href);
    *parsed = (struct xml_body){.document = document, .context = context};
    return parsed;
}

void xml_field_release(struct xml_body *body)
{
    if (!body)
        return;
    xmlXPathFreeContext(body->context);
    xmlFreeDoc(body->document);
    free(body);
}

bool xml_field_is_valid_path(warren_bytes path)
{
    [[maybe_unused, gnu::cleanup(restore_errors)]] struct error_handler handler = silence_errors();
    xmlChar *text = xmlStrndup((const xmlChar *)path.data, (int)path.size);
    xmlXPathContext *context = create_context(nullptr);
    xmlXPathCompExpr *compiled = text && context ? xmlXPathCtxtCompile(context, text) : nullptr;
    bool is_valid = compiled != nullptr;
    xmlXPathFreeCompExpr(compiled);
    xmlXPathFreeContext(context);
    xmlFree(text);
    return is_valid;
}

bool xml_field_find(struct xml_body *body, warren_bytes path, struct arena *arena,
                    warren_bytes *text, struct error *error)
{
    [[maybe_unused, gnu::cleanup(restore_errors)]] struct error_handler handler = silence_errors();
    const char *expression = arena_copy(arena, path.data, path.size);
    if (!expression)
        return error_set_no_memory(error);
    body->context->node = (xmlNode *)body->document;
    xmlXPathObject *result = xmlXPathEval((const xmlChar *)expression, body->context);
    if (!result)
        return error_set(
            error, ERROR_PERMANENT, nullptr,
            "%s uses an unknown function, or a prefix that the root element does not declare",
            expression);
    bool is_empty = result->type == XPATH_NODESET && xmlXPathNodeSetIsEmpty(result->nodesetval);
    xmlChar *string = is_empty ? nullptr : xmlXPathCastToString(result);
    const char *copy = string ? arena_copy_string(arena, (const char *)string) : nullptr;
    xmlFree(string);
    xmlXPathFreeObject(result);
    *text = copy ? bytes_from_string(copy) : (warren_bytes){};
    return copy || is_empty ? true : error_set_no_memory(error);
}
