/* The tokens of a process, one for each grant, which all of its connections share.
 *
 * A lookup never waits for the network. It starts a request once half of a token's lifetime has
 * passed, advances that request, and answers with the token that is valid now, if any.
 */
#pragma once

#include "token_grant.h"

/* Completes `credential`, whose strings are then in `arena`. Any thread may call it. */
void token_cache_look_up(const struct token_grant *grant, struct arena *arena,
                         warren_credential *credential);
