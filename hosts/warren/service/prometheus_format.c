#include "prometheus_format.h"

#include <inttypes.h>
#include <unistd.h>

#include "stdio_writer.h"
#include "value.h"

struct sample {
    char *labels;
    const char *flow, *side, *name; /* `name` is an output's, and may be null */
    struct supervised_flow *entry;
    uint32_t role;
    warren_health health;
};

#define METRIC(name, type, roles, member, help)                                                    \
    {"warren_" name, type, help, offsetof(warren_health, member), roles}

static const struct {
    const char *name, *type, *help;
    size_t offset;
    uint32_t roles;
} scalar_metrics[] = {
    METRIC("received_total", "counter", WARREN_INPUT, received, "Deliveries from the broker."),
    METRIC("done_total", "counter", WARREN_INPUT, done, "Messages whose run succeeded."),
    METRIC("retried_total", "counter", WARREN_INPUT, retried, "Failed attempts that are retried."),
    METRIC("parked_total", "counter", WARREN_INPUT, parked,
           "Messages parked, or stored as failed."),
    METRIC("rejected_total", "counter", WARREN_INPUT, rejected,
           "Messages rejected after their last attempt."),
    METRIC("deduplicated_total", "counter", WARREN_INPUT, deduplicated,
           "Messages acknowledged without a run, since their key had succeeded."),
    METRIC("confirmed_total", "counter", WARREN_OUTPUT, confirmed,
           "Publishes that were confirmed."),
    METRIC("unconfirmed_total", "counter", WARREN_OUTPUT, unconfirmed,
           "Publishes with another outcome."),
    METRIC("reconnects_total", "counter", WARREN_INPUT | WARREN_OUTPUT, reconnects,
           "Reconnections."),
    METRIC("unfinished", "gauge", WARREN_INPUT | WARREN_OUTPUT, unfinished,
           "Messages received or accepted, and not yet finished."),
};

static void sample_clear(gpointer sample)
{
    g_free(((struct sample *)sample)->labels);
}

/* `instance` is null for a flow that is not running, which has one sample, as its input. */
static void add_sample(GArray *samples, struct supervised_flow *entry,
                       const struct connector_instance *instance, unsigned duplicate_count)
{
    const struct flow *flow = &entry->flow;
    struct sample sample = {
        .flow = entry->name, .side = "input", .role = WARREN_INPUT, .entry = entry};
    if (instance && instance != flow->config.input) {
        sample.side = instance == flow->config.call ? "call" : "output";
        sample.name = instance->name;
        sample.role = WARREN_OUTPUT;
    }
    if (instance)
        flow_get_health(flow, instance, &sample.health);
    else
        sample.health.state =
            entry->has_failed && !entry->is_paused ? WARREN_BROKEN : WARREN_STOPPED;

    GString *labels = g_string_new(sample.flow);
    g_string_replace(labels, "\\", "\\\\", 0);
    g_string_replace(labels, "\"", "\\\"", 0);
    g_string_replace(labels, "\n", "\\n", 0);
    if (duplicate_count)
        g_string_append_printf(labels, "#%u", duplicate_count + 1);
    if (sample.name)
        g_string_append_printf(labels, "\",output=\"%s", sample.name);
    g_string_append_printf(g_string_prepend(labels, "flow=\""), "\",side=\"%s\"", sample.side);
    sample.labels = g_string_free(labels, false);
    g_array_append_val(samples, sample);
}

static GArray *collect_samples(const struct supervisor *supervisor)
{
    GArray *samples = g_array_new(false, false, sizeof(struct sample));
    g_array_set_clear_func(samples, sample_clear);
    g_autoptr(GHashTable) name_counts = g_hash_table_new(g_str_hash, g_str_equal);
    for_each_flow (entry, supervisor) {
        /* Prometheus rejects series with identical labels. */
        unsigned duplicate_count = GPOINTER_TO_UINT(g_hash_table_lookup(name_counts, entry->name));
        g_hash_table_insert(name_counts, entry->name, GUINT_TO_POINTER(duplicate_count + 1));
        if (!entry->is_running)
            add_sample(samples, entry, nullptr, duplicate_count);
        for_each_connector (instance, &entry->flow.config)
            add_sample(samples, entry, instance, duplicate_count);
    }
    return samples;
}

#define for_each_sample(sample, samples, roles)                                                    \
    for (const struct sample *sample = (const void *)(samples)->data;                              \
         (const void *)(sample) <                                                                  \
         (const void *)&g_array_index(samples, struct sample, (samples)->len);                     \
         (sample)++)                                                                               \
        if ((sample)->role & (roles))

static void append_metric_header(GString *out, const char *name, const char *type, const char *help)
{
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void append_run_histogram(GString *out, const struct sample *sample)
{
    static const char *const bounds[WARREN_RUN_BUCKETS + 1] = {
        "0.0001", "0.001", "0.01", "0.1", "1", "10", "100", "1000", "+Inf"};
    const warren_health *health = &sample->health;
    for (size_t i = 0; i <= WARREN_RUN_BUCKETS; i++)
        g_string_append_printf(out, "warren_run_seconds_bucket{%s,le=\"%s\"} %" PRIu64 "\n",
                               sample->labels, bounds[i],
                               i < WARREN_RUN_BUCKETS ? health->runs_within[i] : health->runs);
    g_string_append_printf(out, "warren_run_seconds_sum{%s} %.6f\n", sample->labels,
                           clock_to_seconds((usec)health->run_time));
    g_string_append_printf(out, "warren_run_seconds_count{%s} %" PRIu64 "\n", sample->labels,
                           health->runs);
}

void format_metrics(GString *out, const struct supervisor *supervisor)
{
    g_autoptr(GArray) samples = collect_samples(supervisor);
    append_metric_header(out, "warren_state", "gauge", "1 for the state that a connector is in.");
    for_each_sample (sample, samples, WARREN_INPUT | WARREN_OUTPUT)
        for (uint32_t state = 1; state <= WARREN_BROKEN; state++)
            g_string_append_printf(out, "warren_state{%s,state=\"%s\"} %d\n", sample->labels,
                                   state_to_string(state), sample->health.state == state);
    for (size_t i = 0; i < G_N_ELEMENTS(scalar_metrics); i++) {
        append_metric_header(out, scalar_metrics[i].name, scalar_metrics[i].type,
                             scalar_metrics[i].help);
        for_each_sample (sample, samples, scalar_metrics[i].roles)
            g_string_append_printf(
                out, "%s{%s} %" PRIu64 "\n", scalar_metrics[i].name, sample->labels,
                G_STRUCT_MEMBER(uint64_t, &sample->health, scalar_metrics[i].offset));
    }
    append_metric_header(out, "warren_failed_messages", "gauge",
                         "Parked messages and stored failed runs that wait for a person.");
    for_each_sample (sample, samples, WARREN_INPUT)
        if (supervised_flow_count_failed(sample->entry) >= 0)
            g_string_append_printf(out, "warren_failed_messages{%s} %" PRId64 "\n", sample->labels,
                                   sample->entry->failed_count);
    append_metric_header(out, "warren_oldest_unfinished_seconds", "gauge",
                         "The age of the oldest unfinished message.");
    for_each_sample (sample, samples, WARREN_INPUT)
        g_string_append_printf(out, "warren_oldest_unfinished_seconds{%s} %.3f\n", sample->labels,
                               clock_to_seconds((usec)sample->health.oldest_age));
    append_metric_header(out, "warren_run_seconds", "histogram",
                         "From a run's start to its final verdict.");
    for_each_sample (sample, samples, WARREN_INPUT)
        append_run_histogram(out, sample);
}

/* Omits the last error, which can quote a message, because /healthz has no authentication. */
bool format_health(GString *out, const struct supervisor *supervisor)
{
    g_autoptr(GArray) samples = collect_samples(supervisor);
    bool ready = true;
    for_each_sample (sample, samples, WARREN_INPUT | WARREN_OUTPUT) {
        append_escaped(out, bytes_from_string(sample->flow), false);
        const warren_health *health = &sample->health;
        g_string_append_printf(out, " %s%s%s: %s", sample->side, sample->name ? " " : "",
                               sample->name ? sample->name : "", state_to_string(health->state));
        if (health->state != WARREN_READY && *health->cause)
            append_escaped(g_string_append(out, ": "), bytes_from_string(health->cause), false);
        g_string_append(out, sample->entry->is_paused ? ": paused by an operator\n" : "\n");
        ready &= health->state == WARREN_READY || sample->entry->is_paused;
    }
    if (!stdio_is_stalled(STDERR_FILENO))
        return ready;
    g_string_append(out, "log: blocked: the reader of stderr has stopped reading\n");
    return false;
}
