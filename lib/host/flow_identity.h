/* The values that distinguish one flow from another, and their comparison with a record in the
 * store. */
#pragma once

#include <glib.h>

#include <warren/plugin.h>

/* The input of a flow. Every member is borrowed. The plugin reports its errors through `host`. */
struct flow_input {
    const warren_plugin *plugin; /* has the role WARREN_INPUT */
    const warren_config *config;
    const warren_host *host;
    const char *flow_path;       /* absolute; null without a flow file */
    const char *workflow_digest; /* of the flow's command and output; null if unknown */
};

struct flow_identity {
    char *plugin; /* null for a source of format 1, which any number of flows may have used */
    char *source; /* the plugin's display name */
    /* As in `warren_identity`. Without that extension, `resource` is `source` and the others are
     * empty. */
    char *resource, *selector;
    GStrv servers;
    char *name, *path;     /* null for `warren listen` */
    char *workflow_digest; /* null if unknown */
};

/* Returns false if the plugin rejects the settings. Release `identity` in either case. */
bool identity_from_input(struct flow_identity *identity, const struct flow_input *input);
/* For a record without `servers`: derives what `plugin` can from its `source`. */
void identity_complete(struct flow_identity *identity, const warren_plugin *plugin);
void identity_release(struct flow_identity *identity);

/* In ascending order of certainty. */
enum identity_match {
    MATCH_NONE,
    MATCH_MOVED,  /* the file of `recorded` is gone, and `current` has its name or its workflow */
    MATCH_EDITED, /* the name, the bindings of a temporary queue or the command has changed */
    MATCH_EXACT,
};

enum identity_match identity_compare(const struct flow_identity *current,
                                     const struct flow_identity *recorded);

bool identity_shares_server(const struct flow_identity *left, const struct flow_identity *right);
/* Ignores the servers. */
bool identity_has_same_resource(const struct flow_identity *left,
                                const struct flow_identity *right);
/* The same resource on the same server, whatever the selectors. */
bool identity_has_same_input(const struct flow_identity *left, const struct flow_identity *right);
bool identity_reads_same_messages(const struct flow_identity *left,
                                  const struct flow_identity *right);
bool identity_has_same_file(const struct flow_identity *left, const struct flow_identity *right);
bool identity_file_is_gone(const struct flow_identity *identity);

/* Returns a human-readable description of the flow and its source. */
char *identity_describe(const struct flow_identity *identity);
