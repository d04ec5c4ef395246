/* Finds the name that a user most likely meant. Call name_suggestion_consider for each known name,
 * then read `best`. */
#pragma once

#include <stddef.h>

struct name_suggestion {
    const char *typed;
    const char *best; /* null while no name is similar enough */
    size_t distance;
};

void name_suggestion_consider(struct name_suggestion *suggestion, const char *name);
