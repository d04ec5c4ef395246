/* Parses the text of a setting according to its type and limits. */
#pragma once

#include "descriptor.h"

struct setting_value {
    const char *text; /* booleans and choices in the descriptor's spelling */
    int64_t number;   /* 0 or 1, an integer or a duration; 0 for a choice */
};

bool setting_value_parse(const struct setting_definition *field, const char *text,
                         struct setting_value *value, struct error *error);
