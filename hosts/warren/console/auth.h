/* Authenticates requests to the console. It can start commands, so every request must prove that it
 * comes from the user who has the URL, and not from another page in that user's browser. */
#pragma once

#include "http.h"

enum { TOKEN_LENGTH = 32 };

struct auth {
    char token[TOKEN_LENGTH + 1];
};

bool auth_init(struct auth *auth);
/* Checks the Host and Origin headers and the token. Returns the part of `path` after /TOKEN/, or
 * null with `rejection_reason` set. */
const char *auth_check_request(const struct auth *auth, struct MHD_Connection *connection,
                               const char *path, const char **rejection_reason);
