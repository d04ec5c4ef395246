/* warren plugins: lists the installed plugins, or checks that one conforms to the ABI. A plugin is
 * loaded only in a child process, so a faulty one cannot crash this command. */
#include "abi_names.h"
#include "plugin_loader.h"

#include <stdio.h>

#include "checks.h"
#include "subcommands.h"
#include "value.h"

constexpr usec DEFAULT_CHECK_TIMEOUT = 60 * SECOND;

enum { NO_ROLE = 0, BOTH_ROLES = WARREN_INPUT | WARREN_OUTPUT };

struct check {
    const char *name;
    uint32_t role;
    void (*run)(const struct plugin_under_test *target);
};

/* Each stage depends on the earlier ones: only a plugin that rejects invalid settings may connect.
 * The output is checked first, so that the input has messages to receive. */
enum { STAGE_COUNT = 4, CONNECTING_STAGE = 3 };
static const struct check *const stages[STAGE_COUNT] = {
    (const struct check[]){{.name = "table", .role = NO_ROLE, .run = check_table}, {}},
    (const struct check[]){{.name = "dialogs", .role = NO_ROLE, .run = check_dialogs}, {}},
    (const struct check[]){
        {.name = "output settings", .role = WARREN_OUTPUT, .run = check_bad_settings},
        {.name = "output growth", .role = WARREN_OUTPUT, .run = check_host_sizes},
        {.name = "input settings", .role = WARREN_INPUT, .run = check_bad_settings},
        {.name = "input growth", .role = WARREN_INPUT, .run = check_host_sizes},
        {}},
    (const struct check[]){
        {.name = "output test", .role = WARREN_OUTPUT, .run = check_connection_test},
        {.name = "output life", .role = WARREN_OUTPUT, .run = check_life_cycle},
        {.name = "output outcomes", .role = WARREN_OUTPUT, .run = check_outcomes},
        {.name = "input test", .role = WARREN_INPUT, .run = check_connection_test},
        {.name = "input source", .role = WARREN_INPUT, .run = check_source},
        {.name = "input life", .role = WARREN_INPUT, .run = check_life_cycle},
        {}},
};

static const warren_plugin *load_plugin(const char *path)
{
    GError *error = nullptr;
    const warren_plugin *plugin = plugin_load_file(path, &error);
    REQUIRE(plugin, "%s", error->message);
    return plugin;
}

/* Returns the allocated path of the plugin `name`, or null after logging the cause. */
static char *find_plugin_file(const char *name)
{
    g_autoptr(GError) error = nullptr;
    char *path = plugin_find_file(name, &error);
    if (!path)
        log_failure("%s", error->message);
    return path;
}

/* ---- list ---- */

static void describe_plugin(const void *path)
{
    static const char *const roles[] = {"none", "input", "output", "input, output"};
    const warren_plugin *plugin = load_plugin(path);
    GString *cells = g_string_new(nullptr);
    append_cell(cells, bytes_from_string(plugin->version), 10, true);
    append_cell(cells, bytes_from_string(roles[plugin->roles & BOTH_ROLES]), 13, false);
    check_pass("%s", cells->str);
}

static int list_plugins(usec timeout)
{
    g_auto(GStrv) names = plugins_list_installed();
    int status = EXIT_SUCCESS;
    printf("%-14s%-12s%-15s%s\n", "NAME", "VERSION", "ROLES", "FILE");
    for (char **name = names; *name; name++) {
        g_autofree char *path = find_plugin_file(*name);
        if (!path)
            continue;
        struct check_result result = check_run_in_child(describe_plugin, path, timeout);
        if (result.status != WARREN_STEP_PASSED) {
            status = log_failure("the plugin %s is faulty: %s", *name, result.detail);
            continue;
        }
        g_autofree char *file = g_canonicalize_filename(path, nullptr);
        g_autoptr(GString) line = g_string_new(nullptr);
        append_cell(line, bytes_from_string(*name), 12, false);
        append_escaped(line, bytes_from_string(result.detail), false);
        append_escaped(line, bytes_from_string(file), false);
        puts(line->str);
    }
    return finish_output(status);
}

/* ---- check ---- */

struct check_context {
    struct plugin_under_test target;
    const struct check *check;
    unsigned result_counts[WARREN_STEP_SKIPPED + 1]; /* of the current stage */
};

/* Skips the check, with an empty detail, if the plugin lacks its role: the functions of that role
 * may be NULL. */
static void run_check(const void *argument)
{
    const struct check_context *context = argument;
    struct plugin_under_test target = context->target;
    target.plugin = load_plugin(target.path);
    target.role = context->check->role;
    if (target.role != NO_ROLE && !(target.plugin->roles & target.role))
        check_skip("%s", "");
    context->check->run(&target);
}

static void run_stage(struct check_context *context, const struct check *checks)
{
    memset(context->result_counts, 0, sizeof context->result_counts);
    for (context->check = checks; context->check->name; context->check++) {
        struct check_result result =
            check_run_in_child(run_check, context, context->target.timeout);
        if (result.status == WARREN_STEP_SKIPPED && !*result.detail)
            continue;
        g_autofree char *detail = escape_control_characters(result.detail);
        printf("%-8s %-16s %s\n",
               step_get_result_name(
                   &(warren_step){.size = sizeof(warren_step), .result = result.status}),
               context->check->name, detail);
        context->result_counts[result.status]++;
    }
    fflush(stdout);
}

static int run_all_stages(const char *path, char *const *settings, usec timeout)
{
    struct check_context context = {
        .target = {.path = path, .settings = settings, .timeout = timeout}};
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        run_stage(&context, stages[stage]);
        if (context.result_counts[WARREN_STEP_FAILED])
            return log_failure("%s breaks the ABI's rules%s", path,
                               stage < CONNECTING_STAGE ? "; the later checks were not run" : "");
    }
    if (context.result_counts[WARREN_STEP_PASSED])
        return EXIT_SUCCESS;
    if (*settings)
        return log_usage_error("the plugin refuses these settings, so no connector was checked");
    log_message(WARREN_LOG_INFO, nullptr,
                "to check its connectors too, give settings as NAME=VALUE");
    return EXIT_SUCCESS;
}

static int check_named_plugin(char *const *arguments, usec timeout)
{
    for (char *const *setting = arguments + 1; *setting; setting++)
        if (!strchr(*setting, '='))
            return log_usage_error("give one plugin, and then its settings as NAME=VALUE");
    bool is_file = strchr(*arguments, '/') || g_str_has_suffix(*arguments, ".so");
    /* Given a bare file name, dlopen would search the system's libraries. */
    g_autofree char *path =
        is_file ? g_canonicalize_filename(*arguments, nullptr) : find_plugin_file(*arguments);
    if (!path)
        return EXIT_USAGE;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return log_usage_error("there is no file %s", *arguments);
    return finish_output(run_all_stages(path, arguments + 1, timeout));
}

static int run_plugins_command(struct invocation *invocation)
{
    usec timeout = DEFAULT_CHECK_TIMEOUT;
    if (!option_get_duration(invocation, "timeout", &timeout))
        return EXIT_USAGE;
    if (!timeout)
        return log_usage_error("--timeout: must be more than 0");
    guint count = invocation->arguments->len;
    g_ptr_array_add(invocation->arguments, nullptr);
    char *const *arguments = (char *const *)invocation->arguments->pdata;
    if (count == 0 || (count == 1 && strcmp(arguments[0], "list") == 0))
        return list_plugins(timeout);
    if (count >= 2 && strcmp(arguments[0], "check") == 0)
        return check_named_plugin(arguments + 1, timeout);
    return log_usage_error("usage: warren plugins %s", plugins_command.synopsis);
}

const struct subcommand plugins_command = {
    .name = "plugins",
    .synopsis = "[list] | check FILE.so|NAME [SETTING=VALUE...]",
    .summary =
        "List the installed plugins, or check one against the ABI's rules. With settings that it "
        "accepts, the check also connects, creates what they name and sends six messages.",
    .options = (const struct option_spec[]){{.name = "timeout",
                                             .argument = "TIME",
                                             .help = "How long each check may take. Default: 60s."},
                                            {}},
    .run = run_plugins_command,
};
