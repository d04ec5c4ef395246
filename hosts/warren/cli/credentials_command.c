/* warren credentials: the Credentials Manager. */
#include "credential_lookup.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "credential_store.h"
#include "message_json.h"
#include "prompt.h"
#include "secret_file.h"
#include "subcommands.h"
#include "token_grant.h"

static bool read_password(struct arena *arena, const char *prompt, bool optional,
                          warren_bytes *password, GError **error)
{
    warren_bytes confirmation;
    if (!isatty(STDIN_FILENO)) {
        if (!read_secret_fd(STDIN_FILENO, arena, password))
            return host_error_set_errno(error, "cannot read", "the password");
        *password = secret_as_typed(*password);
    } else if (!prompt_secret(prompt, arena, password) ||
               !prompt_secret("Again: ", arena, &confirmation) ||
               !bytes_equal(*password, confirmation)) {
        return host_error_set(error, "the two passwords do not match; nothing was stored");
    }
    if (memchr(password->data, '\n', password->size) ||
        memchr(password->data, '\0', password->size))
        return host_error_set(error,
                              "the password must be one line of UTF-8, not several or UTF-16");
    if (password->size || optional)
        return true;
    return host_error_set(error, "the password is empty; nothing was stored");
}

static int change_credential(const char *name, const struct credential_store_entry *update)
{
    g_autoptr(GError) error = nullptr;
    bool existed;
    if (!credential_store_change(name, update, &existed, &error))
        return log_failure("%s", error->message);
    log_message(WARREN_LOG_INFO, nullptr, "%s the credential %s",
                !update   ? "removed"
                : existed ? "changed"
                          : "added",
                name);
    return EXIT_SUCCESS;
}

/* A part whose option is absent keeps its value. */
static bool read_options(const struct invocation *invocation, struct credential_store_entry *entry,
                         GError **error)
{
    static const struct {
        const char *option;
        enum credential_store_part part;
    } texts[] = {{.option = "description", .part = PART_DESCRIPTION},
                 {.option = "login", .part = PART_LOGIN},
                 {.option = "client-id", .part = PART_LOGIN},
                 {.option = "token-url", .part = PART_TOKEN_URL},
                 {.option = "scope", .part = PART_SCOPE}};
    const char *token_url = option_get_text(invocation, "token-url");
    bool has_client_id = option_get_text(invocation, "client-id");
    if (option_get_text(invocation, "login")) {
        if (token_url || has_client_id)
            return host_error_set(error, "give --login, or --token-url and --client-id");
        entry->parts[PART_TOKEN_URL] = entry->parts[PART_SCOPE] = bytes_from_string("");
    }
    if (has_client_id != (token_url != nullptr))
        return host_error_set(error, "--token-url and --client-id need each other");
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const char *text = option_get_text(invocation, texts[i].option);
        if (text && !g_utf8_validate(text, -1, nullptr))
            return host_error_set(error, "--%s must be UTF-8", texts[i].option);
        if (text)
            entry->parts[texts[i].part] = bytes_from_string(text);
    }
    return !token_url || token_url_validate(token_url, error);
}

static int add_credential(const struct invocation *invocation, const char *name)
{
    [[gnu::cleanup(arena_wipe)]] struct arena arena = {};
    g_autoptr(GError) error = nullptr;
    const char *file = option_get_text(invocation, "file");
    struct credential_store_entry entry = {.parts = {[PART_NAME] = bytes_from_string(name)}};
    if (!read_options(invocation, &entry, &error))
        return log_usage_error("%s", error->message);
    if (file && !read_secret_file(file, &arena, &entry.parts[PART_FILE]))
        return log_usage_error("--file: cannot read %s: %s", file, g_strerror(errno));
    bool is_grant = entry.parts[PART_TOKEN_URL].size;
    const char *prompt = is_grant ? "Client secret: "
                         : file   ? "Passphrase, if it has one: "
                                  : "Password: ";
    if (!read_password(&arena, prompt, file && !is_grant, &entry.parts[PART_SECRET], &error))
        return log_usage_error("%s", error->message);
    return change_credential(name, &entry);
}

static void print_entry(const struct credential_store_entry *entry, bool json)
{
    const warren_bytes *parts = entry->parts;
    g_autoptr(GString) line = g_string_new(nullptr);
    if (json) {
        json_auto_t *object = credential_store_entry_to_json(entry);
        append_json(line, object, isatty(STDOUT_FILENO));
    } else {
        append_cell(line, parts[PART_NAME], 20, false);
        append_cell(line, parts[PART_LOGIN], 20, false);
        append_cell(line, bytes_from_string(parts[PART_FILE].size ? "yes" : "no"), 4, false);
        append_escaped(line, parts[PART_DESCRIPTION], false);
        if (parts[PART_TOKEN_URL].size) {
            g_string_append(line, parts[PART_DESCRIPTION].size ? "; tokens from " : "tokens from ");
            append_escaped(line, parts[PART_TOKEN_URL], false);
        }
    }
    puts(g_strchomp(line->str));
}

static int list_credentials(const struct invocation *invocation)
{
    [[gnu::cleanup(credential_store_release)]] struct credential_store store;
    g_autoptr(GError) error = nullptr;
    bool json = option_get_text(invocation, "json");
    if (!credential_store_load(&store, &error))
        return log_failure("%s", error->message);
    if (store.entries->len && !json)
        printf("%-22s%-22s%-6s%s\n", "NAME", "LOGIN", "FILE", "DESCRIPTION");
    for (guint i = 0; i < store.entries->len; i++)
        print_entry(&g_array_index(store.entries, struct credential_store_entry, i), json);
    return finish_output(EXIT_SUCCESS);
}

static int run_credentials(struct invocation *invocation)
{
    GPtrArray *arguments = invocation->arguments;
    const char *verb = arguments->len ? arguments->pdata[0] : "";
    guint option_count = g_hash_table_size(invocation->options),
          json = option_get_text(invocation, "json") != nullptr;
    bool adds = strcmp(verb, "add") == 0 && !json,
         removes = strcmp(verb, "remove") == 0 && !option_count;
    if (strcmp(verb, "list") == 0 && arguments->len == 1 && option_count == json)
        return list_credentials(invocation);
    if (!(adds || removes) || arguments->len != 2)
        return log_usage_error("usage: warren credentials %s", credentials_command.synopsis);
    const char *name = arguments->pdata[1];
    g_autoptr(GError) error = nullptr;
    if (!credential_validate_name(name, &error))
        return log_usage_error("%s", error->message);
    return adds ? add_credential(invocation, name) : change_credential(name, nullptr);
}

const struct subcommand credentials_command = {
    .name = "credentials",
    .synopsis =
        "add NAME (--login USER | --token-url URL --client-id ID) | list [--json] | remove NAME",
    .summary =
        "The Credentials Manager: named logins, encrypted at rest. add reads the password from a "
        "prompt or from stdin; with a name that exists, it changes that credential.",
    .options =
        (const struct option_spec[]){
            {.name = "login", .argument = "USER", .help = "The user's name."},
            {.name = "token-url",
             .argument = "URL",
             .help = "An OAuth 2 token endpoint, for the client-credentials grant. The password is "
                     "then the client secret."},
            {.name = "client-id", .argument = "ID", .help = "The OAuth 2 client."},
            {.name = "scope",
             .argument = "SCOPE",
             .help = "The scopes to request, separated by spaces."},
            {.name = "description", .argument = "TEXT", .help = "What it is for."},
            {.name = "file",
             .argument = "FILE",
             .help = "A truststore or keystore to keep; the password is then its passphrase. With "
                     "--token-url, the PEM certificates to trust there."},
            {.name = "json", .help = "List as JSON Lines."},
            {}},
    .run = run_credentials,
};
