/* Handlers for flow files: listing, validating, saving, starting and stopping. */
#include <glib/gstdio.h>

#include "environment.h"
#include "flow_directory.h"
#include "flow_owners.h"
#include "flow_patch.h"
#include "handlers.h"
#include "plugin_loader.h"

enum { MAX_DIALOGS = 64 };

/* A flow file on disk, and its document with the request's unsaved edits. */
struct edited_flow {
    struct flow_directory_file file;
    xmlDoc *document;
    GStringChunk *locations;
};

static void release_edited_flow(struct edited_flow *edited)
{
    xmlFreeDoc(edited->document);
    g_clear_pointer(&edited->locations, g_string_chunk_free);
    flow_directory_file_release(&edited->file);
}

static bool open_file(struct api_request *request, const char *name,
                      struct flow_directory_file *file)
{
    g_autoptr(GError) error = nullptr;
    if (!name || !is_flow_file_name(name))
        return api_request_reject(
            request, HTTP_BAD_REQUEST,
            "a flow's file name ends in .xml, has no slash and starts with no dot");
    if (flow_directory_read(request->console->directory, name, file, &error))
        return true;
    return api_request_reject(request, HTTP_UNPROCESSABLE, "%s", error->message);
}

/* The parameter "version" is that of the file that the browser loaded; "" for a new file. */
static bool check_version(struct api_request *request, const struct flow_directory_file *file)
{
    const char *name = api_request_get_text(request, "file"),
               *client_version = api_request_get_text(request, "version");
    if (g_strcmp0(client_version, file->version) == 0)
        return true;
    return api_request_reject(request, HTTP_CONFLICT,
                              !client_version || !*client_version
                                  ? "%s exists already"
                                  : "%s has changed on disk since it was opened here",
                              name);
}

static bool open_edited_flow(struct api_request *request, struct edited_flow *edited)
{
    g_autoptr(GError) error = nullptr;
    const json_t *flow_json = json_object_get(request->parameters, "flow");
    struct flow_directory_file *file = &edited->file;
    if (!open_file(request, api_request_get_text(request, "file"), file))
        return false;
    if (!flow_json && !file->content.data)
        return api_request_reject(request, HTTP_UNPROCESSABLE, "%s does not exist", file->path);
    /* A new flow may be validated and tested before it has a unique file name. */
    bool is_new = flow_json && g_strcmp0(api_request_get_text(request, "version"), "") == 0;
    if (flow_json && !is_new && !check_version(request, file))
        return false;
    edited->document = flow_file_parse(
        file->path, is_new ? bytes_from_string("<flow/>") : file->content, request->errors);
    if (!edited->document)
        return api_request_fail(request);
    edited->locations = g_string_chunk_new(256);
    if (!flow_json || flow_patch_apply(xmlDocGetRootElement(edited->document), flow_json,
                                       edited->locations, &error))
        return true;
    return api_request_reject(request, HTTP_BAD_REQUEST, "%s", error->message);
}

bool api_request_read_flow(struct api_request *request, bool allow_invalid)
{
    [[gnu::cleanup(release_edited_flow)]] struct edited_flow edited = {};
    if (!open_edited_flow(request, &edited))
        return false;
    bool is_valid =
        flow_config_read(edited.document, edited.file.path, &request->flow, request->errors);
    if (!is_valid && !allow_invalid)
        return api_request_fail(request);
    return true;
}

void api_request_schedule(struct api_request *request, api_handler_fn *work)
{
    if (!json_object_get(request->parameters, "file") || api_request_read_flow(request, false))
        request->work = work;
}

/* ---- Listing ---- */

void handle_list_plugins(struct api_request *request)
{
    g_auto(GStrv) names = plugins_list_installed();
    json_t *plugins = json_array();
    for (char **name = names; *name; name++) {
        const warren_plugin *plugin = plugin_load(*name, nullptr);
        if (!plugin)
            continue;
        json_t *dialogs = json_array();
        for (uint32_t i = 0; i < MAX_DIALOGS && plugin->describe(i); i++)
            json_array_append_new(dialogs, json_string(plugin->describe(i)));
        json_array_append_new(
            plugins, json_pack("{ss sb sb sb so}", "name", *name, "call",
                               plugin->get_extension && plugin->get_extension(WARREN_PLUGIN_CALLS),
                               "input", (plugin->roles & WARREN_INPUT) != 0, "output",
                               (plugin->roles & WARREN_OUTPUT) != 0, "dialogs", dialogs));
    }
    api_response_set(request, "plugins", plugins);
    api_response_set(request, "defaultPlugin", json_string(DEFAULT_PLUGIN));
    g_autofree char *directory = g_canonicalize_filename(request->console->directory, nullptr);
    api_response_set(request, "directory", text_to_display_json(bytes_from_string(directory)));
}

/* Leaves the response empty if the root element is not <flow>. */
static void describe_file(struct api_request *request)
{
    [[gnu::cleanup(release_edited_flow)]] struct edited_flow edited = {};
    bool has_secret;
    xmlNode *root =
        open_edited_flow(request, &edited) ? xmlDocGetRootElement(edited.document) : nullptr;
    if (root && strcmp((const char *)root->name, "flow") != 0)
        return;
    api_response_set(request, "version",
                     json_string(edited.file.version ? edited.file.version : ""));
    if (root)
        api_response_set(request, "flow", flow_to_json(root, &has_secret));
}

/* Each of the "flows" is {"file", "version", "flow" or "error", "status"}. The status of the file
 * in the parameter "log" includes its log. */
void handle_list_flows(struct api_request *request)
{
    const char *log_file = api_request_get_text(request, "log");
    json_auto_t *service_flows = list_service_flows(request->console, log_file);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GError) error = nullptr;
    for_each_flow (entry, &request->console->supervisor)
        if (entry->is_running)
            g_hash_table_add(names, g_path_get_basename(entry->path));
    if (!flow_directory_list_flows(request->console->directory, names, &error) &&
        !g_hash_table_size(names)) {
        api_request_reject(request, HTTP_UNPROCESSABLE, "%s", error->message);
        return;
    }
    json_t *flows = json_array();
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(names), (GCompareFunc)strcmp);
    for (const GList *name = sorted; name; name = name->next) {
        [[gnu::cleanup(api_request_release)]] struct api_request file_request;
        api_request_init(&file_request, request->console);
        file_request.parameters = json_pack("{ss}", "file", name->data);
        describe_file(&file_request);
        json_auto_t *status =
            get_flow_status(&file_request, service_flows, g_strcmp0(name->data, log_file) == 0);
        if (!json_object_size(file_request.response) &&
            !json_is_true(json_object_get(status, "running")))
            continue;
        json_object_update(file_request.response, file_request.parameters);
        api_response_set(&file_request, "status", json_incref(status));
        json_array_append(flows, file_request.response);
    }
    api_response_set(request, "flows", flows);
}

/* ---- Changing ---- */

void handle_check_flow(struct api_request *request)
{
    if (!api_request_read_flow(request, true))
        return;
    if (request->flow.command && request->flow.input)
        g_free(flow_config_find_program(&request->flow, request->errors));
    api_response_set_errors(request);
}

/* Saves an invalid flow too: a variable or a command may exist only where the flow will run. */
void handle_save_flow(struct api_request *request)
{
    [[gnu::cleanup(release_edited_flow)]] struct edited_flow edited = {};
    g_autoptr(GError) error = nullptr;
    if (!open_edited_flow(request, &edited) || !check_version(request, &edited.file))
        return;
    bool has_secret;
    json_decref(flow_to_json(xmlDocGetRootElement(edited.document), &has_secret));
    mode_t mode = !edited.file.content.data ? (has_secret ? 0600 : 0666)
                                            : edited.file.mode & (has_secret ? 0770 : 0777);
    GString *text = flow_patch_serialize(edited.document, edited.file.content);
    warren_bytes content = {.data = text->str, .size = text->len};
    xmlDoc *read_back = flow_file_parse(edited.file.path, content, request->errors);
    if (!read_back)
        api_request_fail(request);
    else if (!flow_directory_write(&edited.file, content, mode, &error))
        api_request_reject(request, HTTP_UNPROCESSABLE, "%s", error->message);
    xmlFreeDoc(read_back);
    explicit_bzero(text->str, text->len);
    g_string_free(text, true);
}

void handle_delete_flow(struct api_request *request)
{
    [[gnu::cleanup(flow_directory_file_release)]] struct flow_directory_file file = {};
    const char *name = api_request_get_text(request, "file");
    if (!open_file(request, name, &file) || !check_version(request, &file))
        return;
    json_auto_t *service_flows = list_service_flows(request->console, nullptr);
    json_auto_t *status = get_flow_status(request, service_flows, false);
    if (json_is_true(json_object_get(status, "running")))
        api_request_reject(request, HTTP_CONFLICT, "stop the flow before deleting it");
    else if (g_unlink(file.path) < 0)
        api_request_reject(request, HTTP_UNPROCESSABLE, "cannot delete %s: %s", file.path,
                           g_strerror(errno));
    else
        supervisor_remove(&request->console->supervisor, find_own_flow(request));
}

/* Adds an auxiliary file, such as a truststore. Its mode is 0600, because it may hold a key. An
 * existing file is never replaced. */
void handle_add_file(struct api_request *request)
{
    [[gnu::cleanup(flow_directory_file_release)]] struct flow_directory_file file = {};
    [[gnu::cleanup(arena_wipe)]] struct arena arena = {};
    g_autoptr(GError) error = nullptr;
    const char *name = api_request_get_text(request, "name");
    warren_bytes content;
    if (!api_request_get_bytes(request, "content", &arena, &content))
        return;
    if (!content.size || content.size > MAX_FLOW_FILE_SIZE)
        api_request_reject(request, HTTP_UNPROCESSABLE,
                           "the file is empty, or above the limit of 1 MiB");
    else if (!flow_directory_read(request->console->directory, name ? name : "", &file, &error) ||
             (!file.content.data && !flow_directory_write(&file, content, 0600, &error)))
        api_request_reject(request, HTTP_UNPROCESSABLE, "%s", error->message);
    else if (file.content.data && !bytes_equal(file.content, content))
        api_request_reject(request, HTTP_CONFLICT, "the directory has another file named %s", name);
}

/* ---- Running ---- */

void handle_start_flow(struct api_request *request)
{
    [[gnu::cleanup(release_edited_flow)]] struct edited_flow edited = {};
    struct supervisor *supervisor = &request->console->supervisor;
    json_object_del(request->parameters, "flow");
    environment_clear_secrets();
    if (!open_edited_flow(request, &edited) || forward_to_service(request, "resume"))
        return;
    struct supervised_flow *entry = supervisor_find(supervisor, edited.file.path);
    if (entry && entry->is_running)
        return;
    if (!flow_config_read(edited.document, edited.file.path, &request->flow, request->errors)) {
        api_request_fail(request);
        return;
    }
    supervisor_remove(supervisor, entry);
    entry = supervisor_add(supervisor, edited.file.path);
    entry->version = g_strdup(edited.file.version);
    supervisor_prepare(supervisor, entry, &request->flow, false);
    supervisor_start(supervisor, entry);
}

void handle_stop_flow(struct api_request *request)
{
    struct supervised_flow *entry = find_own_flow(request);
    bool is_immediate = json_is_true(json_object_get(request->parameters, "now"));
    if (entry && entry->is_running)
        supervised_flow_stop(entry, is_immediate ? 0 : DEFAULT_DRAIN_TIMEOUT);
    else
        forward_to_service(request, "pause");
}

void handle_reload_flows(struct api_request *request)
{
    forward_to_service(request, "reload");
}
