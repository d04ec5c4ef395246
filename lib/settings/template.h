/* Text with variables in it. ${NAME} is a variable of variables.h, ${NAME:-text} has a default for
 * when it has no value, and $${ is a literal ${. */
#pragma once

#include <string.h>

#include "buffer.h"
#include "variables.h"

static inline bool template_is_fixed(warren_bytes text)
{
    return text.size == 0 || !memmem(text.data, text.size, "${", 2);
}

/* Whether each variable is well formed and one that the descriptor knows. */
bool template_check(warren_bytes text, const struct descriptor *descriptor, struct error *error);
/* A template that is one variable and nothing else keeps that variable's type, and is void if that
 * has no value and an empty default. The value may point into the text, the scope or its arena. */
bool template_expand(warren_bytes text, struct variable_scope *scope, warren_value *value,
                     struct error *error);

/* Appends the text of a variable to `out`, which has what precedes it. */
typedef bool template_escape_fn(struct buffer *out, warren_bytes text, struct error *error);
/* Appends the expansion as text. `escape` may be null. */
bool template_append(warren_bytes text, struct variable_scope *scope, template_escape_fn *escape,
                     struct buffer *out, struct error *error);
