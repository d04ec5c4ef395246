#include "environment.h"

#include "message_json.h"
#include "trace_context.h"

/* The SHA-256 of each value that no command may inherit, so the values need not be stored. */
static GHashTable *secret_digests;

static char *compute_digest(const char *text)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static void register_secret(const char *value)
{
    if (!secret_digests)
        secret_digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    if (*value)
        g_hash_table_add(secret_digests, compute_digest(value));
}

void environment_clear_secrets(void)
{
    g_clear_pointer(&secret_digests, g_hash_table_unref);
}

static bool is_registered_secret(const char *value)
{
    g_autofree char *digest = secret_digests ? compute_digest(value) : nullptr;
    return digest && g_hash_table_contains(secret_digests, digest);
}

void wipe_and_free(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    g_free(secret);
}

bool setting_is_secret(const struct setting_definition *field, const char *text)
{
    return field->secret == REDACT_ALL || (field->secret == REDACT_USERINFO && strchr(text, '@'));
}

warren_bytes find_secret_part(const struct setting_definition *field, const char *text)
{
    if (field->secret != REDACT_USERINFO)
        return bytes_from_string(field->secret ? text : "");
    const char *scheme = strstr(text, "://"), *end = strrchr(text, '@');
    const char *colon = strchr(scheme && end && scheme < end ? scheme + 3 : text, ':');
    return colon && end && colon < end
               ? (warren_bytes){.data = colon + 1, .size = (size_t)(end - colon - 1)}
               : bytes_from_string("");
}

/* ---- In settings ---- */

/* The context of a setting_parser's callbacks. */
struct expansion {
    const struct setting_definition *field;
    GPtrArray *variable_values; /* those substituted into the current text */
};

static const char *get_variable(void *context, const char *name)
{
    const struct expansion *expansion = context;
    const char *value = g_getenv(name);
    if (value)
        g_ptr_array_add(expansion->variable_values, (gpointer)value);
    return value;
}

static void register_secrets_in_text(void *context, const char *text)
{
    struct expansion *expansion = context;
    g_autoptr(GPtrArray) values = expansion->variable_values;
    expansion->variable_values = g_ptr_array_new();
    if (!setting_is_secret(expansion->field, text))
        return;
    register_secret(text);
    /* Only the variables in a URI's password are secret: a command may need the host name too. */
    warren_bytes secret = find_secret_part(expansion->field, text);
    if (!secret.size)
        return;
    char *password = g_strndup(secret.data, secret.size);
    register_secret(password);
    for (guint i = 0; i < values->len; i++)
        if (strstr(password, values->pdata[i]) || strstr(values->pdata[i], password))
            register_secret(values->pdata[i]);
    wipe_and_free(password);
}

/* The caller frees `expansion->variable_values`. */
static struct setting_parser create_parser(struct expansion *expansion, struct arena *arena)
{
    expansion->variable_values = g_ptr_array_new();
    return (struct setting_parser){.field = expansion->field,
                                   .arena = arena,
                                   .get_variable = get_variable,
                                   .on_expanded = register_secrets_in_text,
                                   .context = expansion};
}

char *environment_expand(const char *text, const struct setting_definition *field, GError **error)
{
    struct arena arena = {};
    struct expansion expansion = {.field = field};
    struct setting_parser parser = create_parser(&expansion, &arena);
    struct error cause;
    char *expanded = g_strdup(setting_expand_text(&parser, text, &cause));
    g_ptr_array_unref(expansion.variable_values);
    arena_wipe(&arena);
    if (!expanded)
        host_error_set(error, "%s", cause.text);
    return expanded;
}

bool environment_parse_entry(const char *text, const struct setting_definition *field,
                             bool is_from_file, struct arena *arena, warren_value *value,
                             GError **error)
{
    struct expansion expansion = {.field = field};
    struct setting_parser parser = create_parser(&expansion, arena);
    parser.skips_leading_whitespace = is_from_file;
    struct error cause;
    bool is_parsed = setting_parse_entry(&parser, text, value, &cause);
    g_ptr_array_unref(expansion.variable_values);
    if (!is_parsed)
        return host_error_set(error, "%s", cause.text);
    return true;
}

/* ---- For commands ---- */

static GString *format_variable_name(warren_bytes property)
{
    GString *name = g_string_new("WARREN_");
    for (uint64_t i = 0; i < property.size; i++)
        g_string_append_c(name, property.data[i] == '-' ? '_' : g_ascii_toupper(property.data[i]));
    return name;
}

GPtrArray *environment_create_for_commands(const struct descriptor *input, const char *flow)
{
    static const char *const removed_names[] = {
        "WARREN_ATTEMPT",  "WARREN_HEADERS", "WARREN_FLOW",           "WARREN_FAILED",
        "WARREN_KEY_FILE", "WARREN_SECRETS", "CREDENTIALS_DIRECTORY", "TRACEPARENT",
        "TRACESTATE",      "BAGGAGE",        "NOTIFY_SOCKET"};
    g_auto(GStrv) inherited = g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(removed_names); i++)
        inherited = g_environ_unsetenv(inherited, removed_names[i]);
    /* If a parent warren set these, a command would read them as its message's properties. */
    for (const struct listed_value *property = input->properties; property;
         property = property->next) {
        g_autoptr(GString) name = format_variable_name(bytes_from_string(property->value));
        inherited = g_environ_unsetenv(inherited, name->str);
        inherited = g_environ_unsetenv(inherited, g_string_append(name, "_BASE64")->str);
    }

    GPtrArray *variables = g_ptr_array_new_with_free_func(g_free);
    for (char **variable = inherited; *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (equals && !is_registered_secret(equals + 1))
            g_ptr_array_add(variables, g_strdup(*variable));
        explicit_bzero(*variable, strlen(*variable));
    }
    if (flow)
        g_ptr_array_add(variables, g_strconcat("WARREN_FLOW=", flow, nullptr));
    return variables;
}

static void add_trace_variables(GPtrArray *variables, const warren_message *message)
{
    for (size_t i = 0; i < TRACE_HEADER_COUNT; i++) {
        warren_bytes value = fields_get_bytes(message->headers, trace_header_names[i]);
        g_autofree char *name = value.size ? g_ascii_strup(trace_header_names[i], -1) : nullptr;
        if (name)
            g_ptr_array_add(variables, g_strdup_printf("%s=%.*s", name, BYTES_ARGUMENTS(value)));
    }
}

static void add_message_variables(GPtrArray *variables, const warren_message *message)
{
    for (uint64_t i = 0; i < message->properties.count; i++) {
        char buffer[SCALAR_TEXT_SIZE];
        GString *variable = format_variable_name(message->properties.items[i].name);
        warren_bytes text = value_to_text(&message->properties.items[i].value, buffer);
        if (text.size && memchr(text.data, '\0', text.size)) {
            g_autofree char *encoded = g_base64_encode((const guchar *)text.data, text.size);
            g_string_append_printf(variable, "_BASE64=%s", encoded);
        } else {
            g_string_append_printf(variable, "=%.*s", BYTES_ARGUMENTS(text));
        }
        g_ptr_array_add(variables, g_string_free(variable, false));
    }

    add_trace_variables(variables, message);
    warren_value table = value_from_fields(message->headers.items, message->headers.count);
    json_auto_t *types = nullptr;
    json_auto_t *headers = value_to_json(&table, &types);
    GString *variable = g_string_new("WARREN_HEADERS=");
    append_json(variable, headers, false);
    g_ptr_array_add(variables, g_string_free(variable, false));
}

GPtrArray *environment_create_for_run(const warren_run *run, const char *report_path)
{
    GPtrArray *variables = g_ptr_array_new_with_free_func(g_free);
    if (run->batched)
        g_ptr_array_add(variables, g_strconcat("WARREN_FAILED=", report_path, nullptr));
    else
        add_message_variables(variables, run->messages[0]);
    g_ptr_array_add(variables, g_strdup_printf("WARREN_ATTEMPT=%u", run->attempt));
    return variables;
}
