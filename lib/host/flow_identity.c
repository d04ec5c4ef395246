#include "flow_identity.h"

#include <errno.h>
#include <sys/stat.h>

static const warren_plugin_identity *get_identity_extension(const warren_plugin *plugin)
{
    if (!plugin->get_extension)
        return nullptr;
    const warren_plugin_identity *extension = plugin->get_extension(WARREN_PLUGIN_IDENTITY);
    bool is_complete = extension && extension->size >= sizeof *extension &&
                       extension->identify_input && extension->identify_source;
    return is_complete ? extension : nullptr;
}

static void on_identity(void *request, const warren_identity *reported)
{
    struct flow_identity *identity = request;
    g_free(identity->resource);
    g_free(identity->selector);
    g_strfreev(identity->servers);
    identity->resource = g_strdup(reported->resource);
    identity->selector = g_strdup(reported->selector);
    identity->servers = g_strdupv((GStrv)reported->servers);
}

static void use_source_as_resource(struct flow_identity *identity)
{
    on_identity(identity, &(warren_identity){.resource = identity->source,
                                             .selector = "",
                                             .servers = (const char *[]){nullptr}});
}

static char *get_source_name(const struct flow_input *input)
{
    char name[2048];
    uint32_t status = input->plugin->source(input->config, input->host, name, sizeof name);
    return status == WARREN_OK ? g_strdup(name) : nullptr;
}

bool identity_from_input(struct flow_identity *identity, const struct flow_input *input)
{
    *identity = (struct flow_identity){.plugin = g_strdup(input->plugin->name),
                                       .source = get_source_name(input),
                                       .name = g_strdup(input->config->name),
                                       .path = g_strdup(input->flow_path),
                                       .workflow_digest = g_strdup(input->workflow_digest)};
    const warren_plugin_identity *extension = get_identity_extension(input->plugin);
    if (!identity->source)
        return false;
    use_source_as_resource(identity);
    if (!extension)
        return true;
    return extension->identify_input(input->config, input->host, on_identity, identity) ==
           WARREN_OK;
}

void identity_complete(struct flow_identity *identity, const warren_plugin *plugin)
{
    const warren_plugin_identity *extension = plugin ? get_identity_extension(plugin) : nullptr;
    use_source_as_resource(identity);
    if (extension && (!identity->plugin || strcmp(identity->plugin, plugin->name) == 0))
        extension->identify_source(identity->source, on_identity, identity);
}

void identity_release(struct flow_identity *identity)
{
    g_free(identity->plugin);
    g_free(identity->source);
    g_free(identity->resource);
    g_free(identity->selector);
    g_strfreev(identity->servers);
    g_free(identity->name);
    g_free(identity->path);
    g_free(identity->workflow_digest);
    *identity = (struct flow_identity){};
}

/* ---- Comparing ---- */

/* A null string is unknown, and matches any string. */
static bool strings_match(const char *left, const char *right)
{
    return !left || !right || strcmp(left, right) == 0;
}

bool identity_shares_server(const struct flow_identity *left, const struct flow_identity *right)
{
    if (!strings_match(left->plugin, right->plugin))
        return false;
    for (char **server = left->servers; *server; server++)
        if (g_strv_contains((const char *const *)right->servers, *server))
            return true;
    return !*left->servers && !*right->servers;
}

bool identity_has_same_resource(const struct flow_identity *left, const struct flow_identity *right)
{
    return strings_match(left->plugin, right->plugin) &&
           strcmp(left->resource, right->resource) == 0;
}

bool identity_has_same_input(const struct flow_identity *left, const struct flow_identity *right)
{
    return identity_has_same_resource(left, right) && identity_shares_server(left, right);
}

bool identity_reads_same_messages(const struct flow_identity *left,
                                  const struct flow_identity *right)
{
    return identity_has_same_input(left, right) && strcmp(left->selector, right->selector) == 0;
}

/* Compares the directories, not the files: a flow's command runs in the directory of its path, so
 * links to one file from two directories are two flows. */
bool identity_has_same_file(const struct flow_identity *left, const struct flow_identity *right)
{
    if (!left->path || !right->path ||
        strcmp(strrchr(left->path, '/'), strrchr(right->path, '/')) != 0)
        return false;
    if (strcmp(left->path, right->path) == 0)
        return true;
    g_autofree char *left_directory = g_path_get_dirname(left->path);
    g_autofree char *right_directory = g_path_get_dirname(right->path);
    struct stat left_status, right_status;
    return stat(left_directory, &left_status) == 0 && stat(right_directory, &right_status) == 0 &&
           left_status.st_dev == right_status.st_dev && left_status.st_ino == right_status.st_ino;
}

bool identity_file_is_gone(const struct flow_identity *identity)
{
    struct stat status;
    return identity->path && stat(identity->path, &status) < 0 &&
           (errno == ENOENT || errno == ENOTDIR);
}

enum identity_match identity_compare(const struct flow_identity *current,
                                     const struct flow_identity *recorded)
{
    if (!recorded->plugin || !current->path != !recorded->path ||
        !identity_has_same_input(current, recorded))
        return MATCH_NONE;
    bool same_selector = strcmp(current->selector, recorded->selector) == 0;
    bool same_workflow = strings_match(current->workflow_digest, recorded->workflow_digest);
    if (!current->path) {
        if (!same_selector)
            return MATCH_NONE;
        /* Listeners with selectors get a copy of a message each, for their own command. */
        return same_workflow || !*current->selector ? MATCH_EXACT : MATCH_EDITED;
    }

    bool same_name = g_strcmp0(current->name, recorded->name) == 0;
    bool recognizable = same_selector && (same_name || same_workflow);
    if (!identity_has_same_file(current, recorded))
        return recognizable && identity_file_is_gone(recorded) ? MATCH_MOVED : MATCH_NONE;
    if (same_name && same_selector)
        return MATCH_EXACT;
    return same_name || recognizable ? MATCH_EDITED : MATCH_NONE;
}

char *identity_describe(const struct flow_identity *identity)
{
    GString *text = g_string_new(identity->source);
    if (identity->plugin && *identity->selector)
        g_string_append_printf(text, " with %s", identity->selector);
    if (identity->path)
        g_string_append_printf(text, " (flow \"%s\" in %s)", identity->name, identity->path);
    else
        g_string_append(text, identity->plugin ? " (warren listen)" : " (stored by warren 0.1)");
    return g_string_free(text, false);
}
