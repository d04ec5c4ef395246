/* The steps of a RabbitMQ connection test, in order.  */
#pragma once

#include "step_reporter.h"

enum step {
    STEP_RESOLVE,
    STEP_CONNECT,
    STEP_TLS,
    STEP_LOGIN,
    STEP_VHOST,
    STEP_EXCHANGE,
    STEP_QUEUE,
    STEP_PARKING,
    /* These are reported only if there is something to report. */
    STEP_ROUTING,
    STEP_LIMITS,
    STEP_POLICY,
    STEP_BINDINGS,
    STEP_COUNT
};
