#include "steps.h"

const char *step_get_name(const struct step_reporter *, unsigned step)
{
    static const char *const names[STEP_COUNT] = {
        [STEP_RESOLVE] = "resolve", [STEP_CONNECT] = "connect",    [STEP_TLS] = "TLS",
        [STEP_LOGIN] = "login",     [STEP_VHOST] = "virtual host", [STEP_EXCHANGE] = "exchange",
        [STEP_QUEUE] = "queue",     [STEP_PARKING] = "parking",    [STEP_ROUTING] = "routing",
        [STEP_LIMITS] = "limits",   [STEP_POLICY] = "policy",      [STEP_BINDINGS] = "bindings",
    };
    return names[step];
}
