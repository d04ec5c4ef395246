#include "connector_instance.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/epoll.h>

#include "abi.h"
#include "credential_lookup.h"
#include "environment.h"
#include "http_client.h"
#include "plugin_loader.h"
#include "value.h"

/* ---- Host callbacks ---- */

static void on_bad_setting(void *context, int64_t index, const char *name, const char *message)
{
    struct connector_instance *instance = context;
    if (index < 0 || index >= instance->settings->len)
        error_list_report(instance->errors, instance->location, name, "%s", message);
    else if (g_array_index(instance->settings, warren_field, index).value.type != WARREN_VOID)
        error_list_report(instance->errors, instance->locations->pdata[index], name, "%s", message);
}

static void on_log(void *context, uint32_t level, const char *text)
{
    const struct connector_instance *instance = context;
    if (!instance->errors)
        log_message(level, instance->subject, "%s", text);
    else if (level != WARREN_LOG_INFO && level != WARREN_LOG_WARNING)
        error_list_report(instance->errors, instance->subject, nullptr, "%s", text);
}

static void on_state(void *context, uint32_t state, const char *detail)
{
    struct connector_instance *instance = context;
    bool is_healthy = state == WARREN_READY || state == WARREN_STOPPED;
    bool is_expected =
        state == WARREN_STOPPED || (instance->quiet && instance->state == WARREN_CONNECTING);
    instance->state = state;
    if (!is_healthy || !is_expected)
        on_log(context,
               is_healthy               ? WARREN_LOG_INFO
               : state == WARREN_BROKEN ? WARREN_LOG_ERROR
                                        : WARREN_LOG_WARNING,
               detail);
}

static void on_lookup(void *, const char *name, warren_answer *answer, void *request)
{
    credentials_answer(name, answer, request);
}

static const void *on_get_extension(void *context, const char *id)
{
    return g_hash_table_lookup(((struct connector_instance *)context)->extensions, id);
}

void connector_instance_add_extension(struct connector_instance *instance, const char *id,
                                      const void *table)
{
    g_hash_table_insert(instance->extensions, (gpointer)id, (gpointer)table);
}

/* ---- Lifecycle ---- */

/* Leaves `table` as it is if `plugin` lacks the extension `id`. */
static void read_extension(const warren_plugin *plugin, const char *id, void *table, size_t size)
{
    const void *extension = plugin->get_extension ? plugin->get_extension(id) : nullptr;
    if (extension)
        abi_read(table, size, extension);
}

static bool load_plugin(struct connector_instance *instance, const char *name, GError **error)
{
    uint32_t role = instance->config.role;
    struct error cause;
    instance->plugin = plugin_load(name, error);
    if (!instance->plugin)
        return false;
    /* The functions of a missing role may be null, so no instance exists without its role. */
    if (!(instance->plugin->roles & role))
        return host_error_set(error, "the plugin %s has no %s", name,
                              role == WARREN_INPUT ? "input" : "output");
    if (!descriptor_load(&instance->descriptor, instance->plugin->describe, role, &cause))
        return host_error_set(error, "the plugin %s is faulty: %s", name, cause.text);
    read_extension(instance->plugin, WARREN_PLUGIN_CALLS, &instance->calls, sizeof instance->calls);
    return true;
}

struct connector_instance *connector_instance_new(const char *plugin, uint32_t role,
                                                  const char *location, GPtrArray *errors)
{
    struct connector_instance *instance = g_new(struct connector_instance, 1);
    *instance = (struct connector_instance){
        .errors = errors,
        .config = {.size = sizeof instance->config, .role = role},
        .host = {.size = sizeof instance->host,
                 .context = instance,
                 .bad_setting = on_bad_setting,
                 .log = on_log,
                 .state = on_state,
                 .lookup_credential = on_lookup,
                 .get_extension = on_get_extension},
        .extensions = g_hash_table_new(g_str_hash, g_str_equal),
        .location = g_strdup(location),
        .settings = g_array_new(false, false, sizeof(warren_field)),
        .locations = g_ptr_array_new_with_free_func(g_free),
        .state = WARREN_CONNECTING,
    };
    connector_instance_add_extension(instance, WARREN_HOST_HTTP, &http_extension);
    g_autoptr(GError) error = nullptr;
    if (load_plugin(instance, plugin, &error))
        return instance;
    error_list_report(errors, location, nullptr, "%s", error->message);
    connector_instance_free(instance);
    return nullptr;
}

void connector_instance_free(struct connector_instance *instance)
{
    if (!instance)
        return;
    connector_instance_close(instance);
    descriptor_release(&instance->descriptor);
    arena_wipe(&instance->arena);
    g_hash_table_unref(instance->extensions);
    g_array_unref(instance->settings);
    g_ptr_array_unref(instance->locations);
    g_free(instance->part);
    g_free(instance->name);
    g_free(instance->label);
    g_free(instance->subject);
    g_free(instance->location);
    g_free(instance->directory);
    g_free(instance->flow_path);
    g_free(instance->workflow_digest);
    g_free(instance->store_error);
    g_free(instance->outage_cause);
    g_free(instance);
}

/* ---- Settings ---- */

static warren_bytes copy_text(struct connector_instance *instance, const char *text)
{
    const char *copy = arena_copy_string(&instance->arena, text);
    if (!copy)
        g_error("out of memory");
    return bytes_from_string(copy);
}

static bool read_text(struct connector_instance *instance,
                      const struct setting_definition *definition, const char *raw_text,
                      warren_value *value, GError **error)
{
    char *text = environment_expand(raw_text, definition, error);
    if (!text)
        return false;
    bool is_relative = definition->type == SETTING_FILE && instance->directory && *text &&
                       !g_path_is_absolute(text);
    g_autofree char *path =
        is_relative ? g_build_filename(instance->directory, text, nullptr) : nullptr;
    *value = value_from_text(copy_text(instance, path ? path : text));
    wipe_and_free(text);
    return true;
}

static bool read_entry(struct connector_instance *instance,
                       const struct setting_definition *definition, const char *raw_text,
                       warren_value *value, GError **error)
{
    return environment_parse_entry(raw_text, definition, instance->location != nullptr,
                                   &instance->arena, value, error);
}

void connector_instance_add_parsed_setting(struct connector_instance *instance,
                                           warren_field setting, const char *location)
{
    g_array_append_val(instance->settings, setting);
    g_ptr_array_add(instance->locations, g_strdup(location));
    instance->config.settings =
        (warren_fields){.items = (warren_field *)(void *)instance->settings->data,
                        .count = instance->settings->len};
}

void connector_instance_add_setting(struct connector_instance *instance, const char *name,
                                    const char *text, const char *location)
{
    const struct setting_definition *definition =
        descriptor_find_setting(&instance->descriptor, name);
    warren_field setting = {.name = copy_text(instance, name)};
    g_autoptr(GError) error = nullptr;
    if (definition && definition->type == SETTING_BOOLEAN && location && !*text)
        text = "true";
    /* After an error the value stays void, so the plugin does not validate dependent settings. */
    if (!definition)
        setting.value = value_from_text(bytes_from_string(""));
    else if (!(definition->type == SETTING_TABLE ? read_entry : read_text)(
                 instance, definition, text, &setting.value, &error))
        error_list_report(instance->errors, location, name, "%s",
                          error ? error->message : "out of memory");
    connector_instance_add_parsed_setting(instance, setting, location);
}

void connector_instance_copy_connection(struct connector_instance *instance,
                                        const struct connector_instance *source)
{
    for (uint64_t i = 0; i < source->config.settings.count; i++) {
        warren_field setting = source->config.settings.items[i];
        const struct setting_definition *definition =
            descriptor_find_setting(&instance->descriptor, setting.name.data);
        if (definition && strcmp(definition->dialog, instance->descriptor.fields->dialog) == 0)
            connector_instance_add_parsed_setting(instance, setting, "connection");
    }
}

uint32_t connector_instance_list(struct connector_instance *instance, const char *setting,
                                 warren_catalog_fn *visit)
{
    const warren_plugin *plugin = instance->plugin;
    warren_plugin_catalog catalog = {};
    read_extension(plugin, WARREN_PLUGIN_CATALOG, &catalog, sizeof catalog);
    if (catalog.list)
        return catalog.list(&instance->config, &instance->host, setting, visit);
    error_list_report(instance->errors, instance->location, nullptr,
                      "the plugin %s cannot list what its server has", plugin->name);
    return WARREN_ERROR;
}

bool connector_instance_validate(struct connector_instance *instance)
{
    return instance->plugin->validate(&instance->config, &instance->host) == WARREN_OK;
}

int exit_status_from_result(uint32_t status)
{
    return status == WARREN_OK             ? EXIT_SUCCESS
           : status == WARREN_BAD_SETTINGS ? EXIT_USAGE
                                           : EXIT_FAILURE;
}

struct flow_input connector_instance_as_input(const struct connector_instance *instance)
{
    return (struct flow_input){.plugin = instance->plugin,
                               .config = &instance->config,
                               .host = &instance->host,
                               .flow_path = instance->flow_path,
                               .workflow_digest = instance->workflow_digest};
}

/* ---- The connector ---- */

/* Handles one event, because a dispatch may close another connector. epoll rotates among the ready
 * descriptors. */
static gboolean on_readable(int fd, GIOCondition, gpointer)
{
    struct epoll_event event;
    if (epoll_wait(fd, &event, 1, 0) < 1)
        return G_SOURCE_CONTINUE;
    struct connector_instance *instance = event.data.ptr;
    instance->state = instance->plugin->dispatch(instance->connector);
    instance->on_dispatched(instance);
    return G_SOURCE_CONTINUE;
}

/* The main loop polls one epoll descriptor for all connectors, so that the cost of an iteration
 * does not grow with their number. */
static void update_epoll(struct connector_instance *instance, int operation)
{
    static int epoll_fd = -1;
    if (epoll_fd < 0 && (epoll_fd = epoll_create1(EPOLL_CLOEXEC)) >= 0)
        g_unix_fd_add(epoll_fd, G_IO_IN, on_readable, nullptr);
    if (epoll_fd < 0 ||
        epoll_ctl(epoll_fd, operation, instance->plugin->fd(instance->connector),
                  &(struct epoll_event){.events = EPOLLIN, .data.ptr = instance}) < 0)
        g_error("cannot watch a connector: %s", g_strerror(errno));
}

int connector_instance_open(struct connector_instance *instance,
                            void (*on_dispatched)(struct connector_instance *))
{
    const warren_plugin *plugin = instance->plugin;
    uint32_t status = plugin->open(&instance->config, &instance->host, &instance->connector);
    instance->on_dispatched = on_dispatched;
    if (status == WARREN_OK)
        update_epoll(instance, EPOLL_CTL_ADD);
    return exit_status_from_result(status);
}

uint32_t connector_instance_send(struct connector_instance *instance, const warren_message *message,
                                 const warren_message *origin, const warren_run *run,
                                 const void *token)
{
    if (!instance->calls.send)
        return instance->plugin->send(instance->connector, message, origin, (uintptr_t)token);
    warren_run copy;
    abi_read(&copy, sizeof copy, run);
    warren_call call = {
        .size = sizeof call, .attempt = copy.attempt, .concurrency = (uint32_t)copy.concurrency};
    return instance->calls.send(instance->connector, message, origin, (uintptr_t)token, &call);
}

void connector_instance_stop(struct connector_instance *instance, usec timeout)
{
    if (instance && instance->connector)
        instance->plugin->stop(instance->connector, timeout == NEVER
                                                        ? WARREN_FOREVER
                                                        : (uint64_t)(timeout / MILLISECOND));
}

void connector_instance_close(struct connector_instance *instance)
{
    if (!instance || !instance->plugin || !instance->connector)
        return;
    update_epoll(instance, EPOLL_CTL_DEL);
    instance->plugin->close(g_steal_pointer(&instance->connector));
}

void connector_instance_get_health(const struct connector_instance *instance, warren_health *health)
{
    *health = (warren_health){.size = sizeof *health, .state = instance->state};
    if (instance->connector)
        instance->plugin->health(instance->connector, health);
    if (instance->store_error && health->state == WARREN_READY) {
        health->state = WARREN_PAUSED;
        g_strlcpy(health->cause, instance->store_error, sizeof health->cause);
    }
}

const char *state_to_string(uint32_t state)
{
    static const char *const names[] = {"unknown", "connecting", "ready",   "disconnected",
                                        "blocked", "paused",     "stopped", "broken"};
    return names[state < G_N_ELEMENTS(names) ? state : 0];
}
