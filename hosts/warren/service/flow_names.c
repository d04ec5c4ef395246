#include "flow_names.h"

#include "log.h"

bool is_plain_name(const char *name)
{
    g_autofree char *escaped = escape_control_characters(name);
    return *name && *name != '.' && !strchr(name, '/') && strcmp(escaped, name) == 0;
}

bool is_flow_file_name(const char *name)
{
    return is_plain_name(name) && g_str_has_suffix(name, ".xml");
}

bool flow_directory_list_flows(const char *directory, GHashTable *names, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, error);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (is_flow_file_name(name))
            g_hash_table_add(names, g_strdup(name));
    return listing != nullptr;
}

char *resolve_flow_path(const char *file)
{
    g_autofree char *directory = g_path_get_dirname(file), *name = g_path_get_basename(file);
    g_autofree char *resolved = realpath(directory, nullptr);
    return resolved ? g_build_filename(resolved, name, nullptr)
                    : g_canonicalize_filename(file, nullptr);
}
