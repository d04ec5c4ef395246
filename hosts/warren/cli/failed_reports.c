#include "failed_reports.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "history.h"
#include "log.h"
#include "message_json.h"
#include "state_directory.h"

void format_time(uint64_t seconds, char text[32])
{
    time_t timestamp = (time_t)seconds;
    struct tm parts;
    if (!seconds || !gmtime_r(&timestamp, &parts) ||
        !strftime(text, 32, "%Y-%m-%dT%H:%M:%SZ", &parts))
        g_strlcpy(text, "unknown", 32);
}

static void print_json(const json_t *json)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    append_json(line, json, isatty(STDOUT_FILENO));
    puts(line->str);
}

/* ---- Summary ---- */

struct group {
    struct cause_id id;
    const char *cause; /* its key in the summary */
    uint64_t count, last_failed_at;
};

GHashTable *summary_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

uint32_t summary_add_failure(struct failure_query *query, const struct failure *failure)
{
    g_autofree char *cause = failure_normalize_reason(failure->entry->reason);
    struct group *group = g_hash_table_lookup(query->context, cause);
    if (!group) {
        group = g_new(struct group, 1);
        *group = (struct group){.id = failure_get_cause_id(failure->entry->reason), .cause = cause};
        g_hash_table_insert(query->context, g_steal_pointer(&cause), group);
    }
    group->count++;
    group->last_failed_at = MAX(group->last_failed_at, failure->entry->failed_at);
    return WARREN_KEEP;
}

static int compare_groups(gconstpointer first_group, gconstpointer second_group)
{
    const struct group *first = first_group, *second = second_group;
    if (first->count != second->count)
        return first->count > second->count ? -1 : 1;
    return strcmp(first->cause, second->cause);
}

void summary_print(GHashTable *summary, bool json)
{
    g_autoptr(GList) groups = g_list_sort(g_hash_table_get_values(summary), compare_groups);
    if (groups && !json)
        printf("%-10s%8s  %-22s%s\n", "CAUSE", "COUNT", "LAST FAILED", "REASON");
    for (const GList *link = groups; link; link = link->next) {
        const struct group *group = link->data;
        char time[32];
        format_time(group->last_failed_at, time);
        g_autofree char *reason =
            json ? g_utf8_make_valid(group->cause, -1) : escape_control_characters(group->cause);
        if (json) {
            json_auto_t *object =
                json_pack("{ss sI ss ss}", "cause", group->id.text, "count",
                          (json_int_t)group->count, "last-failed-at", time, "reason", reason);
            print_json(object);
        } else {
            printf("%-10s%8" PRIu64 "  %-22s%s\n", group->id.text, group->count, time, reason);
        }
    }
}

/* ---- History ---- */

static void print_history_row(const json_t *record, bool is_first)
{
    static const struct {
        const char *key, *heading;
        int width;
    } columns[] = {{"time", "TIME", 20},
                   {"user", "USER", 12},
                   {"interface", "INTERFACE", 9},
                   {"action", "ACTION", 7}};
    g_autoptr(GString) line = g_string_new(nullptr);
    for (size_t i = 0; is_first && i < G_N_ELEMENTS(columns); i++)
        append_cell(line, bytes_from_string(columns[i].heading), columns[i].width, false);
    if (is_first)
        g_string_append_printf(line, "%8s  FLOW\n", "COUNT");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        const char *text = json_string_value(json_object_get(record, columns[i].key));
        append_cell(line, bytes_from_string(text ? text : "-"), columns[i].width, false);
    }
    const char *flow = json_string_value(json_object_get(record, "flow"));
    g_string_append_printf(line, "%8" JSON_INTEGER_FORMAT "  ",
                           json_integer_value(json_object_get(record, "count")));
    append_escaped(line, bytes_from_string(flow ? flow : "any in the store"), false);
    puts(line->str);
}

int history_print(bool json)
{
    g_autofree char *path = state_directory_get_path(HISTORY_FILE);
    FILE *file = fopen(path, "re");
    if (!file && errno != ENOENT)
        return log_failure("cannot read %s: %s", path, g_strerror(errno));
    char *line = nullptr;
    size_t capacity = 0, record_count = 0;
    for (size_t number = 1; file && getline(&line, &capacity, file) >= 0; number++) {
        json_auto_t *record = json_loads(line, 0, nullptr);
        if (record && json)
            print_json(record);
        else if (record)
            print_history_row(record, record_count++ == 0);
        else if (*line != '\n')
            log_message(WARREN_LOG_WARNING, path, "line %zu is damaged, and is skipped", number);
    }
    free(line);
    int status = file && ferror(file) ? log_failure("cannot read %s", path) : EXIT_SUCCESS;
    if (file)
        fclose(file);
    else if (!json)
        log_message(WARREN_LOG_INFO, nullptr, "nothing has been restored or deleted");
    return finish_output(status);
}
