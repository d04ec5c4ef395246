/* Connects and logs in. On failure, identifies the step that failed and the setting to change. */
#pragma once

#include "config.h"
#include "database.h"
#include "event_queue.h"

enum step { STEP_CONNECT, STEP_TLS, STEP_LOGIN, STEP_DATABASE, STEP_ROWS, STEP_COUNT };

/* Fails at `database->deadline`. `reached` is the step that failed, or STEP_ROWS on success. */
bool database_connect(struct database *database, const struct config *config,
                      struct event_queue *event_queue, enum step *reached, struct error *error);
