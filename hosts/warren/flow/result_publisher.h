/* Sends each publish_batch to a flow's outputs, in order, and applies the outcomes to it. */
#pragma once

#include "publish_batch.h"

struct result_publisher {
    const struct flow_config *config;
    GQueue batches;         /* publish_batch objects with outcomes pending */
    GQueue blocked_batches; /* the `batches` that wait for capacity in an output */
    /* By output: a run got WARREN_LATER from it, and it has confirmed nothing since. */
    bool is_probing[MAX_OUTPUT_COUNT];
};

void result_publisher_release(struct result_publisher *publisher);

/* Takes ownership of `batch`, and finishes `run`. A null `batch` means out of memory. */
void result_publisher_submit(struct result_publisher *publisher, warren_run *run,
                             struct publish_batch *batch);
void result_publisher_apply_outcome(struct result_publisher *publisher,
                                    const warren_outcome *outcome);
/* Retries `blocked_batches`. Call it after an output's dispatch, which may free capacity. */
void result_publisher_retry_blocked(struct result_publisher *publisher);

static inline bool is_output_unavailable(const struct connector_instance *output)
{
    return output->state != WARREN_READY;
}
