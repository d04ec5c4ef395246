#include "name_suggestion.h"

#include <ctype.h>
#include <string.h>

#include "macros.h"

enum { MAX_NAME_LENGTH = 63 };

/* The case-insensitive Levenshtein distance. */
static size_t get_edit_distance(const char *a, const char *b)
{
    size_t row[MAX_NAME_LENGTH + 1], length = strlen(b);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            size_t insert = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replace, insert);
        }
    }
    return row[length];
}

void name_suggestion_consider(struct name_suggestion *suggestion, const char *name)
{
    size_t length = strlen(suggestion->typed);
    if (length > MAX_NAME_LENGTH || strlen(name) > MAX_NAME_LENGTH)
        return;
    bool is_prefix = length > 2 && strncmp(name, suggestion->typed, length) == 0;
    size_t distance = get_edit_distance(suggestion->typed, name);
    distance = is_prefix ? MIN(distance, 2) : distance;
    if (distance <= (length + 1) / 2 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
