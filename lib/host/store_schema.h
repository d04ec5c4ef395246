/* The store's format. A new store is built by the same steps that upgrade an old one. */
#pragma once

enum { STORE_FORMAT = 2 };

/* Element N is the SQL that turns format N into format N + 1. Format 0 is an empty database. */
extern const char *const schema_migrations[STORE_FORMAT];
