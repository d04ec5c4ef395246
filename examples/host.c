/* A complete host: loads the connector, and prints three messages from a queue.
 * docs/embedding.md builds and runs it. */
#include <dlfcn.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include <warren/plugin.h>

static warren_field make_setting(const char *name, const char *text)
{
    return (warren_field){{name, strlen(name)}, {WARREN_TEXT, .as.bytes = {text, strlen(text)}}};
}

/* The message is acknowledged only if this returns WARREN_DONE. */
static warren_verdict run_workflow(void *context, warren_run *run)
{
    warren_bytes body = run->messages[0]->body;
    fprintf(context, "%.*s\n", (int)body.size, body.data);
    return fflush(context) == 0 ? WARREN_DONE : WARREN_LATER;
}

static void print_text(void *, uint32_t, const char *text)
{
    fprintf(stderr, "%s\n", text);
}

static void bad_setting(void *, int64_t, const char *name, const char *message)
{
    fprintf(stderr, "%s: %s\n", name, message);
}

int main(int argc, char **argv)
{
    void *library = argc == 3 || argc == 4 ? dlopen(argv[1], RTLD_NOW) : nullptr;
    warren_plugin_entry_fn *entry = library ? dlsym(library, "warren_plugin_entry") : nullptr;
    const warren_plugin *plugin = entry ? entry(WARREN_ABI_MAJOR) : nullptr;
    if (!plugin) {
        fputs("usage: host PLUGIN.so URL [QUEUE]\n", stderr);
        return 2;
    }

    const char *queue = argc == 4 ? argv[3] : "greetings";
    warren_field settings[] = {make_setting("url", argv[2]), make_setting("queue", queue)};
    warren_config config = {sizeof config, WARREN_INPUT, {settings, 2}, .limit = 3};
    warren_host host = {sizeof host,       .context = stdout,   .bad_setting = bad_setting,
                        .log = print_text, .state = print_text, .run_workflow = run_workflow};
    warren_connector *input;
    if (plugin->open(&config, &host, &input) != WARREN_OK)
        return 2;

    warren_state state;
    while ((state = plugin->dispatch(input)) != WARREN_STOPPED && state != WARREN_BROKEN)
        poll(&(struct pollfd){.fd = plugin->fd(input), .events = POLLIN}, 1, -1);
    plugin->close(input);
    return state == WARREN_STOPPED ? 0 : 1;
}
