/* Stored messages that no known flow will run, and their reassignment to a flow. */
#pragma once

#include "flow_records.h"

/* The unassigned messages of one flow record. */
struct unassigned_group {
    int64_t id;        /* of the record */
    char *description; /* the flow that stored them and what it read; text from users */
    int64_t unfinished_count, failed_count;
    bool is_related;   /* the record has the file or the resource of `identity` */
    bool has_position; /* the record has a stream position, and `identity` has none */
};

/* Returns the groups (struct unassigned_group), as seen by the flow `identity`, which may be null.
 * A record is unassigned if it is not running and not that flow's, and it is a format 1 source,
 * or its file is gone, or its file now describes another flow, or it is a `warren listen` with
 * the resource of `identity`. */
GPtrArray *unassigned_find(struct database *database, const GPtrArray *records,
                           const struct flow_identity *identity);
/* Returns the text of a warning that describes `group` and the command that reassigns it. */
char *unassigned_format_warning(const struct unassigned_group *group);

/* Moves messages of the record `from` to the flow of `target`, whose record is created if it is
 * missing. Moves those in `ids` (int64_t), or, if `ids` is null, all of them and the position.
 * Failed messages stay failed. Adds the number of moved messages to `count`. */
bool unassigned_reassign(const struct flow_input *target, int64_t from, const GArray *ids,
                         uint64_t *count, GError **error);
