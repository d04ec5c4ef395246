/* The parser of flow files. */
#pragma once

#include <libxml/tree.h>

#include "flow_config.h"

enum { MAX_FLOW_FILE_SIZE = 1 << 20 };

/* Logs every error with its line. The caller must release `config` even on failure. */
bool flow_file_read(const char *path, struct flow_config *config);

/* Returns the content, which is wiped when it is freed; or null after reporting to `errors`. */
GBytes *flow_file_read_content(const char *path, GPtrArray *errors);
/* As flow_file_read() and flow_file_parse(), for such a `content`. They fail if it is null. */
bool flow_file_read_bytes(const char *path, GBytes *content, struct flow_config *config,
                          GPtrArray *errors);
xmlDoc *flow_file_parse_bytes(const char *path, GBytes *content, GPtrArray *errors);
/* Returns the name of a flow that has no name attribute. */
char *flow_name_from_path(const char *path);

/* The two steps of `flow_file_read`, for an editor. They report to `errors`, which may be null and
 * which the connector instances borrow. `flow_file_parse` returns null on error. The location of a
 * node is its `_private` string if that is set, and otherwise FILE:LINE. */
xmlDoc *flow_file_parse(const char *path, warren_bytes content, GPtrArray *errors);
bool flow_config_read(xmlDoc *document, const char *path, struct flow_config *config,
                      GPtrArray *errors);
/* Frees `content`, and returns a copy without the surrounding white space, including the no-break
 * spaces of pasted text. Returns null if `content` is null. */
char *trim_xml_text(xmlChar *content);
/* Whether `element` has xml:space="preserve", so that the spaces around its text are its value. */
bool preserves_space(const xmlNode *element);
/* Returns the value of `element`. Free it with `wipe_and_free`. */
char *get_element_text(const xmlNode *element);
/* Returns the `part` of the output at `index`: output, output2, output3 and so on. */
char *format_output_part(size_t index);
/* Returns the trimmed value of the attribute `name`, or null. */
char *get_attribute(const xmlNode *element, const char *name);
