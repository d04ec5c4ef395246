#include "plugin_loader.h"

#include <dlfcn.h>

#include "host_error.h"

/* The size of `warren_plugin` when version 1 of the ABI was released. */
constexpr size_t MIN_TABLE_SIZE = offsetof(warren_plugin, get_extension);

static char *get_search_path(void)
{
    const char *override = g_getenv("WARREN_PLUGIN_PATH");
    g_autofree char *executable = g_file_read_link("/proc/self/exe", nullptr);
    g_autofree char *executable_directory =
        g_path_get_dirname(executable ? executable : PKGLIBDIR "/warren");
    return g_strdup_printf("%s%s%s:%s/../lib/warren:%s", override ? override : "",
                           override ? ":" : "", executable_directory, executable_directory,
                           PKGLIBDIR);
}

static char *find_in_directory(const char *directory, const char *name)
{
    g_autofree char *path = g_strdup_printf("%s/%s.so", directory, name);
    bool found =
        *directory && *name && !strchr(name, '/') && g_file_test(path, G_FILE_TEST_IS_REGULAR);
    return found ? g_steal_pointer(&path) : nullptr;
}

static void add_names(GPtrArray *names, const char *directory)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, nullptr);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        if (!g_str_has_suffix(entry, ".so"))
            continue;
        g_autofree char *name = g_strndup(entry, strlen(entry) - strlen(".so"));
        g_autofree char *path = find_in_directory(directory, name);
        if (path && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, nullptr))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

GStrv plugins_list_installed(void)
{
    g_autofree char *search = get_search_path();
    g_auto(GStrv) directories = g_strsplit(search, ":", -1);
    GPtrArray *names = g_ptr_array_new();
    for (char **directory = directories; *directory; directory++)
        add_names(names, *directory);
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, nullptr);
    return (GStrv)g_ptr_array_free(names, false);
}

char *plugin_find_file(const char *name, GError **error)
{
    g_autofree char *search = get_search_path();
    g_auto(GStrv) directories = g_strsplit(search, ":", -1);
    char *path = nullptr;
    for (char **directory = directories; *directory && !path; directory++)
        path = find_in_directory(*directory, name);
    if (!path)
        host_error_set(error, "there is no plugin \"%s\" in %s", name, search);
    return path;
}

/* Returns the name of the first required member that is null, or null if all are set. A host calls
 * the required functions without a null check. */
static const char *find_unset_member(const warren_plugin *plugin)
{
    bool is_input = plugin->roles & WARREN_INPUT, is_output = plugin->roles & WARREN_OUTPUT;
#define MEMBER(member, is_required)                                                                \
    {                                                                                              \
        .name = #member, .is_missing = (is_required) && !plugin->member                            \
    }
    const struct {
        const char *name;
        bool is_missing;
    } members[] = {
        MEMBER(name, true),       MEMBER(version, true),    MEMBER(describe, true),
        MEMBER(validate, true),   MEMBER(source, is_input), MEMBER(test_connection, true),
        MEMBER(declare, true),    MEMBER(browse, is_input), MEMBER(open, true),
        MEMBER(dispatch, true),   MEMBER(fd, true),         MEMBER(stop, true),
        MEMBER(close, true),      MEMBER(health, true),     MEMBER(finish, is_input),
        MEMBER(resume, is_input), MEMBER(send, is_output),
    };
#undef MEMBER
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        if (members[i].is_missing)
            return members[i].name;
    return nullptr;
}

static bool is_usable(const warren_plugin *plugin, const char *path, GError **error)
{
    if (!plugin)
        return host_error_set(error, "%s does not speak version %d of the plugin ABI", path,
                              WARREN_ABI_MAJOR);
    if (plugin->size < MIN_TABLE_SIZE)
        return host_error_set(error,
                              "%s gives its table's size as %u, and the ABI's minimum is %zu", path,
                              plugin->size, MIN_TABLE_SIZE);
    const char *unset = find_unset_member(plugin);
    if (unset)
        return host_error_set(error, "%s leaves `%s` NULL in its table", path, unset);
    return true;
}

/* Returns a zero-extended copy of `table`. There is one for each plugin, and it is never freed. */
static const warren_plugin *extend_table(const warren_plugin *table)
{
    static GMutex mutex;
    static GHashTable *copies;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    if (!copies)
        copies = g_hash_table_new(nullptr, nullptr);
    warren_plugin *copy = g_hash_table_lookup(copies, table);
    if (!copy) {
        copy = g_new0(warren_plugin, 1);
        memcpy(copy, table, MIN(table->size, sizeof *copy));
        g_hash_table_insert(copies, (gpointer)table, copy);
    }
    return copy;
}

const warren_plugin *plugin_load_file(const char *path, GError **error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        host_error_set(error, "%s", dlerror());
        return nullptr;
    }
    warren_plugin_entry_fn *entry;
    *(void **)&entry = dlsym(library, "warren_plugin_entry");
    if (!entry) {
        host_error_set(error, "%s does not export warren_plugin_entry", path);
        return nullptr;
    }
    const warren_plugin *plugin = entry(WARREN_ABI_MAJOR);
    return is_usable(plugin, path, error) ? extend_table(plugin) : nullptr;
}

const warren_plugin *plugin_load(const char *name, GError **error)
{
    g_autofree char *path = plugin_find_file(name, error);
    if (!path)
        return nullptr;
    const warren_plugin *plugin = plugin_load_file(path, error);
    if (!plugin)
        g_prefix_error_literal(error, "cannot load the plugin: ");
    return plugin;
}
