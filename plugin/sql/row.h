/* One message's value for each parameter of the statement, and its outcome. */
#pragma once

#include "config.h"
#include "list.h"

struct row {
    struct list link;
    uint64_t token;
    usec deadline;     /* it is not sent if there is no connection by then */
    size_t size_bytes; /* of the whole allocation */
    uint32_t outcome;  /* 0 until it is settled */
    bool is_written;   /* by its last execution, which may yet be rolled back */
    bool is_invalid;   /* if it is refused: a retry cannot help */
    char *reason;
    struct arena converted; /* values that were converted for their column */
    warren_bytes values[];  /* NULL data is SQL's NULL; the bytes follow in the same block */
};

static inline struct row *row_from_link(struct list *node)
{
    return CONTAINER_OF(node, struct row, link);
}

/* The row is already refused if a parameter cannot be evaluated. Null if memory runs out. */
struct row *row_new(const struct config *config, const warren_message *message,
                    const warren_message *origin);
void row_free(struct row *row);

/* `reason` is null for a confirmed row. Replaces an earlier outcome. */
void row_settle(struct row *row, uint32_t outcome, const char *reason);
const char *row_get_reason(const struct row *row);
/* Settles the first `count` of `rows`, or all if there are fewer, and moves them to `settled`. */
void rows_settle(struct list *rows, size_t count, uint32_t outcome, const char *reason,
                 struct list *settled);
