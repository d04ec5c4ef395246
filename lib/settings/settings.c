#include "settings.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

#include "name_suggestion.h"
#include "template.h"
#include "value.h"

enum { MAX_SETTINGS = 10000 };

static struct setting *find_setting(const struct settings *settings, const char *name)
{
    const struct setting_definition *field = descriptor_find_setting(&settings->descriptor, name);
    return field ? &settings->all[field->index] : nullptr;
}

const struct setting *settings_find(const struct settings *settings, const char *name)
{
    static const struct setting absent;
    const struct setting *setting = find_setting(settings, name);
    ASSERT(setting || descriptor_has_setting_in_any_role(&settings->descriptor, name));
    return setting ? setting : &absent;
}

bool settings_is_given(const struct settings *settings, const char *name)
{
    return settings_find(settings, name)->given;
}

const char *settings_get_text(const struct settings *settings, const char *name)
{
    const struct setting_item *item = settings_find(settings, name)->items;
    return item ? item->value.text : nullptr;
}

int64_t settings_get_number(const struct settings *settings, const char *name)
{
    const struct setting_item *item = settings_find(settings, name)->items;
    return item ? item->value.number : 0;
}

bool settings_equal(const struct settings *settings, const char *name, const char *text)
{
    const char *value = settings_get_text(settings, name);
    return value && strcmp(value, text) == 0;
}

void settings_reject(struct settings *settings, const char *name, const struct setting_item *item,
                     const char *format, ...)
{
    struct setting *setting = find_setting(settings, name);
    if (settings->status == WARREN_OK)
        settings->status = WARREN_BAD_SETTINGS;
    if (setting) {
        if (setting->has_error)
            return;
        setting->has_error = true;
        item = item ? item : setting->items;
    }

    char message[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (settings->host->bad_setting)
        settings->host->bad_setting(settings->host->context, item ? item->index : -1, name,
                                    message);
}

static void reject_unknown_setting(struct settings *settings, describe_fn *describe, uint32_t role,
                                   const char *name, const struct setting_item *item)
{
    [[gnu::cleanup(descriptor_release)]] struct descriptor other;
    struct error ignored;
    bool input = role == WARREN_INPUT;
    if (descriptor_load(&other, describe, input ? WARREN_OUTPUT : WARREN_INPUT, &ignored) &&
        descriptor_find_setting(&other, name)) {
        settings_reject(settings, name, item, "is a setting of %s only",
                        input ? "outputs" : "inputs");
        return;
    }
    struct name_suggestion suggestion = {.typed = name};
    for (const struct setting_definition *field = settings->descriptor.fields; field;
         field = field->next)
        name_suggestion_consider(&suggestion, field->name);
    if (suggestion.best)
        settings_reject(settings, name, item, "no such setting; did you mean %s?", suggestion.best);
    else
        settings_reject(settings, name, item, "no such setting");
}

/* ---- Reading what the host gave ---- */

static bool read_entries(struct settings *settings, struct setting *setting,
                         const warren_value *given, struct error *error)
{
    warren_fields added;
    if (given->type != WARREN_TABLE)
        return error_set(error, ERROR_PERMANENT, nullptr, "must be a table of named values");
    if (given->as.fields.count > MAX_SETTINGS - setting->table.count ||
        !fields_copy(&settings->arena, given->as.fields, &added))
        return error_set(error, ERROR_PERMANENT, nullptr, "is too large or nested too deeply");

    for (uint64_t i = 0; i < added.count; i++) {
        const warren_field *entry = &added.items[i];
        uint64_t count = setting->table.count;
        if (entry->name.size == 0)
            return error_set(error, ERROR_PERMANENT, nullptr, "an entry has no name");
        if (fields_find(setting->table, entry->name))
            return error_set(error, ERROR_PERMANENT, nullptr, "%.80s is given twice",
                             entry->name.data);
        if (setting->field->variables && entry->value.type == WARREN_TEXT &&
            !template_check(entry->value.as.bytes, &settings->descriptor, error))
            return false;

        /* The table's capacity doubles each time its count reaches a power of two. */
        warren_field *items = (warren_field *)setting->table.items;
        if ((count & (count - 1)) == 0) {
            if (!(items = arena_alloc(&settings->arena, 2 * count + 1, sizeof *items)))
                return error_set_no_memory(error);
            if (count)
                memcpy(items, setting->table.items, count * sizeof *items);
        }
        items[count] = *entry;
        setting->table = (warren_fields){items, count + 1};
    }
    return true;
}

static bool read_text(struct settings *settings, const struct setting_definition *field,
                      const warren_value *given, struct setting_value *value, struct error *error)
{
    if (given->type != WARREN_TEXT)
        return error_set(error, ERROR_PERMANENT, nullptr, "must be given as text");
    const char *text = arena_copy(&settings->arena, given->as.bytes.data, given->as.bytes.size);
    if (!text)
        return error_set_no_memory(error);
    if (strlen(text) != given->as.bytes.size)
        return error_set(error, ERROR_PERMANENT, nullptr, "contains a NUL byte");
    if (!field->variables || template_is_fixed(given->as.bytes))
        return setting_value_parse(field, text, value, error);
    value->text = text;
    return template_check(given->as.bytes, &settings->descriptor, error);
}

static void read_given_setting(struct settings *settings, struct setting *setting,
                               const warren_value *given, struct setting_item *item)
{
    const struct setting_definition *field = setting->field;
    struct error error;
    if (setting->given && !field->repeat) {
        settings_reject(settings, field->name, item, "is given twice");
        return;
    }
    struct setting_item **tail = &setting->items;
    while (*tail)
        tail = &(*tail)->next;
    *tail = item;
    setting->given = true;
    if (field->type == SETTING_TABLE ? !read_entries(settings, setting, given, &error)
                                     : !read_text(settings, field, given, &item->value, &error))
        settings_reject(settings, field->name, item, "%s", error.text);
}

/* ---- Conditions ---- */

static bool matches_any_pattern(const char *patterns, const char *text)
{
    for (const char *cursor = patterns; *cursor; cursor += strspn(cursor, " ")) {
        char pattern[128];
        size_t length = strcspn(cursor, " ");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, cursor);
        if (fnmatch(pattern, text, FNM_CASEFOLD) == 0)
            return true;
        cursor += length;
    }
    return false;
}

/* The first condition that is not met, or null. Sets `dependent->has_error` if a condition reads a
 * setting that has an error. */
static const struct condition *find_unmet_condition(const struct settings *settings,
                                                    const struct condition *condition,
                                                    struct setting *dependent)
{
    for (; condition; condition = condition->next) {
        const struct setting *other = settings_find(settings, condition->field);
        bool is_met = !condition->patterns && other->given;
        if (condition->patterns) {
            dependent->has_error |= other->has_error;
            for (const struct setting_item *item = other->items; item; item = item->next)
                is_met |= matches_any_pattern(condition->patterns, item->value.text);
        }
        if (is_met == condition->negated)
            return condition;
    }
    return nullptr;
}

static void reject_hidden_setting(struct settings *settings, const char *name,
                                  const struct condition *unmet)
{
    char expected[256] = "given";
    size_t used = 0;
    for (const char *cursor = unmet->patterns; cursor && *cursor && used < sizeof expected - 5;
         cursor++)
        used += (size_t)(*cursor == ' ' ? sprintf(expected + used, " or ")
                                        : sprintf(expected + used, "%c", *cursor));
    settings_reject(settings, name, nullptr, "would be ignored: it %s when %s is %s",
                    unmet->negated ? "does not apply" : "applies only", unmet->field, expected);
}

static void apply_default(struct settings *settings, struct setting *setting)
{
    const struct listed_value *choice = setting->field->defaults;
    while (choice && find_unmet_condition(settings, choice->when, setting))
        choice = choice->next;
    if (!choice || !(setting->items = arena_alloc(&settings->arena, 1, sizeof *setting->items)))
        return;
    struct error error;
    setting->items->index = -1;
    if (!setting_value_parse(setting->field, choice->value, &setting->items->value, &error))
        settings_reject(settings, setting->field->name, nullptr, "bad default: %s", error.text);
}

static void resolve_setting(struct settings *settings, struct setting *setting)
{
    const struct setting_definition *field = setting->field;
    const struct condition *unmet = find_unmet_condition(settings, field->visible_when, setting);
    if (unmet) {
        if (setting->given)
            reject_hidden_setting(settings, field->name, unmet);
        setting->items = nullptr;
        return;
    }
    if (!setting->given)
        apply_default(settings, setting);

    bool is_blank = !setting->items || (!field->repeat && !*setting->items->value.text);
    bool required = field->required && !(settings->partial && field->required_only_to_run);
    if (is_blank && required && !find_unmet_condition(settings, field->required_when, setting))
        settings_reject(settings, field->name, nullptr,
                        setting->given ? "is empty" : "is required");
}

static bool load_settings(struct settings *settings, describe_fn *describe,
                          const warren_config *config, struct error *error)
{
    struct arena *arena = &settings->arena;
    if (config->settings.count > MAX_SETTINGS)
        return error_set(error, ERROR_PERMANENT, nullptr, "more than %d settings", MAX_SETTINGS);
    if (!descriptor_load(&settings->descriptor, describe, config->role, error))
        return false;
    if (!(settings->all = arena_alloc(arena, settings->descriptor.count, sizeof *settings->all)))
        return error_set_no_memory(error);
    for (const struct setting_definition *field = settings->descriptor.fields; field;
         field = field->next)
        settings->all[field->index].field = field;

    for (uint64_t i = 0; i < config->settings.count; i++) {
        const warren_field *given = &config->settings.items[i];
        const char *name = arena_copy(arena, given->name.data, given->name.size);
        struct setting_item *item = arena_alloc(arena, 1, sizeof *item);
        if (!name || !item)
            return error_set_no_memory(error);
        *item = (struct setting_item){.value.text = "", .index = (int64_t)i};
        struct setting *setting = find_setting(settings, name);
        if (setting)
            read_given_setting(settings, setting, &given->value, item);
        else
            reject_unknown_setting(settings, describe, config->role, name, item);
    }
    for (size_t i = 0; i < settings->descriptor.count; i++)
        resolve_setting(settings, &settings->all[i]);
    return arena->failed ? error_set_no_memory(error) : true;
}

void settings_load(struct settings *settings, describe_fn *describe, const warren_config *config,
                   const warren_host *host, bool partial)
{
    struct error error;
    *settings = (struct settings){.host = host, .partial = partial, .status = WARREN_OK};
    if (load_settings(settings, describe, config, &error))
        return;
    settings->status = WARREN_ERROR;
    if (host->log)
        host->log(host->context, WARREN_LOG_ERROR, error.text);
}

void settings_release(struct settings *settings)
{
    descriptor_release(&settings->descriptor);
    arena_wipe(&settings->arena);
}
