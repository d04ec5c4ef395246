/* Fuzzes variables from a body. The input is a template, a line feed and the body. */
#include <jansson.h>

#include "target.h"
#include "template.h"

/* The text that is taken from the body itself must be the JSON of a value. */
static void check_json_field(warren_bytes body, warren_bytes path)
{
    struct error error;
    warren_value value;
    json_t *root = json_field_parse(body, &error);
    if (root && json_field_find(root, body, path, &value) && value.type == WARREN_TEXT &&
        value.as.bytes.data >= body.data && value.as.bytes.data < body.data + body.size) {
        json_t *field = json_field_parse(value.as.bytes, &error);
        REQUIRE(field);
        json_field_release(field);
    }
    json_field_release(root);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *start = (const char *)data, *newline = size ? memchr(start, '\n', size) : nullptr;
    if (!newline)
        return 0;
    warren_bytes text = {.data = start, .size = (size_t)(newline - start)};
    warren_message message = {.body = {.data = newline + 1, .size = size - text.size - 1}};
    check_json_field(message.body, text);

    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    [[gnu::cleanup(variable_scope_release)]] struct variable_scope scope = {
        .message = &message, .body = message.body, .arena = &arena};
    struct error error;
    warren_value value;
    if (template_check(text, &(struct descriptor){}, &error))
        template_expand(text, &scope, &value, &error);
    return 0;
}
