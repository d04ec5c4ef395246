/* The messages that result from one run, each for one or more outputs, and the run's verdicts. */
#pragma once

#include "flow_config.h"
#include "result_message.h"

struct batch_entry {
    struct result_message result_message;
    const warren_message *origin; /* null for RESULT_OF_BATCH */
    warren_result *result;        /* updated if a publish fails */
};

/* One message for one output. */
struct publish {
    struct publish_batch *batch;
    struct batch_entry *entry;
    uint32_t output_index;
    bool is_settled;
};

struct publish_batch {
    GList link;
    const struct flow_config *config;
    warren_run *run;
    struct arena arena;
    warren_result *results;     /* one for each message of `run` */
    warren_result batch_result; /* of the RESULT_OF_BATCH entries */
    struct batch_entry *entries;
    size_t entry_count;
    struct publish *publishes; /* by entry, then by output */
    size_t publish_count, sent_count, pending_count;
};

/* These return null if out of memory. The messages are those of `run` itself; those of the
 * workflow's `result`, where the `reply` of a whole batch is one message per line; or those that
 * `run->memo` has left. */
struct publish_batch *publish_batch_from_run(const struct flow_config *config, warren_run *run);
struct publish_batch *publish_batch_from_result(const struct flow_config *config, warren_run *run,
                                                const warren_result *result);
struct publish_batch *publish_batch_from_memo(const struct flow_config *config, warren_run *run);
void publish_batch_free(struct publish_batch *batch);

/* `failure` is null if the output has confirmed the message. Its reason must outlive the batch. */
void publish_settle(struct publish *publish, const warren_result *failure);
/* Gives the run its final verdict. Call it when `pending_count` is 0. */
void publish_batch_finish_run(struct publish_batch *batch);
