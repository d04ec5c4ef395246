/* Handlers for stored messages that belong to no known flow. Neither needs a broker. */
#include "handlers.h"

static void list_groups(struct api_request *request)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) groups = failures_list_unassigned(api_request_get_input(request), &error);
    if (!groups) {
        api_request_reject(request, HTTP_UNPROCESSABLE, "%s", error->message);
        return;
    }
    json_t *items = json_array();
    for (guint i = 0; i < groups->len; i++) {
        const struct unassigned_group *group = groups->pdata[i];
        json_array_append_new(
            items, json_pack("{sI so sI sI sb}", "id", (json_int_t)group->id, "description",
                             text_to_display_json(bytes_from_string(group->description)),
                             "unfinishedCount", (json_int_t)group->unfinished_count, "failedCount",
                             (json_int_t)group->failed_count, "hasPosition", group->has_position));
    }
    api_response_set(request, "groups", items);
}

/* Responds with the unassigned "groups", relative to the flow in the optional parameter "file". */
void handle_list_unassigned(struct api_request *request)
{
    api_request_schedule(request, list_groups);
}

static bool is_requested_group(const struct api_request *request,
                               const struct unassigned_group *group)
{
    return (uint64_t)group->id == api_request_get_count(request, "id") &&
           (uint64_t)group->unfinished_count == api_request_get_count(request, "unfinishedCount") &&
           (uint64_t)group->failed_count == api_request_get_count(request, "failedCount");
}

static void reassign_group(struct api_request *request)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) groups = failures_list_unassigned(api_request_get_input(request), &error);
    if (!groups) {
        api_request_reject(request, HTTP_UNPROCESSABLE, "%s", error->message);
        return;
    }
    for (guint i = 0; i < groups->len; i++) {
        const struct unassigned_group *group = groups->pdata[i];
        uint64_t count = 0;
        if (!is_requested_group(request, group))
            continue;
        if (unassigned_reassign(api_request_get_input(request), group->id, nullptr, &count, &error))
            api_response_set(request, "count", json_integer((json_int_t)count));
        else
            api_request_reject(request, HTTP_UNPROCESSABLE, "%s", error->message);
        return;
    }
    api_request_reject(
        request, HTTP_CONFLICT,
        "Nothing was reassigned: these messages have changed since they were listed.");
}

/* Reassigns the group "id" to the flow in "file", if it is still unassigned and its counts still
 * equal the parameters "unfinishedCount" and "failedCount". */
void handle_reassign(struct api_request *request)
{
    if (api_request_read_flow(request, false))
        request->work = reassign_group;
}
