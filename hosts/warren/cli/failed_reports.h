/* warren failed summary and warren failed history. */
#pragma once

#include "failed_messages.h"

/* A failure_query's `visit`, whose `context` is from summary_new(). */
uint32_t summary_add_failure(struct failure_query *query, const struct failure *failure);
GHashTable *summary_new(void);
/* Prints the groups, largest first. */
void summary_print(GHashTable *summary, bool json);

/* Returns an exit status. */
int history_print(bool json);

void format_time(uint64_t seconds, char text[32]);
