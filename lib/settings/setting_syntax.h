/* The syntax that hosts add to a setting's text before the plugin receives it:
 *
 *   ${NAME}     the value of a variable; NAME consists of capitals, digits and underscores
 *   $${         a literal ${
 *   KEY=text    a table entry with a text value
 *   KEY:=JSON   a table entry with a typed value
 *
 * A field with `variables` is a template that the plugin expands again. There, other ${...} pass
 * through, and every literal ${ stays escaped, including one in a variable's value.
 */
#pragma once

#include "descriptor.h"

struct setting_parser {
    const struct setting_definition *field;
    struct arena *arena; /* receives the results and all intermediate copies */
    /* Ignores whitespace after the = of a table entry, where a flow file may wrap the line. */
    bool skips_leading_whitespace;

    /* Returns null if `name` is not set. The result must stay valid until the parser returns. */
    const char *(*get_variable)(void *context, const char *name);
    /* Optional. Receives each expanded text: for a table entry, the key and then the value. */
    void (*on_expanded)(void *context, const char *text);
    void *context;
};

/* Returns `text` with its variables and escapes replaced, or null on error. */
const char *setting_expand_text(const struct setting_parser *parser, const char *text,
                                struct error *error);

/* Sets `value` to a table of one entry. Variables are expanded before the JSON is parsed. */
bool setting_parse_entry(const struct setting_parser *parser, const char *text, warren_value *value,
                         struct error *error);

/* Returns the length of the ${NAME} at the start of `text`, or 0 if there is none. */
size_t get_variable_length(const char *text);
