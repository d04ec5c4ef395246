#include "queue_names.h"

#include <inttypes.h>

#include "value.h"

/* The prefix leaves space for further suffixes, such as ".upgrading". */
enum { MAX_NAME_SIZE = 255, PREFIX_SIZE = 200 };

static bool is_utf8_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

const char *queue_name_derive(struct arena *arena, const char *base, const char *suffix)
{
    if (!base)
        return nullptr;
    if (strlen(base) + strlen(suffix) <= MAX_NAME_SIZE)
        return arena_format(arena, "%s%s", base, suffix);
    int prefix_size = PREFIX_SIZE;
    while (prefix_size && is_utf8_continuation(base[prefix_size]))
        prefix_size--;
    return arena_format(arena, "%.*s-%016" PRIx64 "%s", prefix_size, base,
                        bytes_hash(HASH_SEED, bytes_from_string(base)), suffix);
}
