#include "store_schema.h"

static const char format_1[] =
    "CREATE TABLE sources ("
    "  id INTEGER PRIMARY KEY,"
    "  name TEXT NOT NULL UNIQUE,"
    "  position TEXT);"
    "CREATE TABLE messages ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT," /* so that an id is never reused */
    "  source INTEGER NOT NULL REFERENCES sources,"
    "  owner INTEGER NOT NULL," /* an owner id; 0 if unclaimed; -1 if failed */
    "  attempts INTEGER,"
    "  failed_at INTEGER,"
    "  reason TEXT,"
    "  head TEXT NOT NULL," /* the message's JSON form without the body */
    "  body BLOB NOT NULL);"
    "CREATE INDEX messages_by_owner ON messages (source, owner);"
    "PRAGMA user_version = 1;";

/* No message is rewritten. A format 1 process that is still running can no longer insert or claim
 * one, because `messages.source` is gone; it can still record the results of those that it holds.
 */
static const char format_2[] =
    "ALTER TABLE sources RENAME TO flows;" /* also renames the reference in `messages` */
    "CREATE TABLE new_flows ("             /* the columns are those of `struct flow_identity` */
    "  id INTEGER PRIMARY KEY,"
    "  source TEXT NOT NULL,"
    "  position TEXT,"
    "  sequence INTEGER NOT NULL DEFAULT 0," /* orders the flows by their last start */
    "  plugin TEXT,"                         /* from here on, NULL in a format 1 source */
    "  resource TEXT,"
    "  selector TEXT,"
    "  servers TEXT," /* one on each line */
    "  name TEXT,"
    "  path TEXT,"
    "  workflow_digest TEXT);"
    "INSERT INTO new_flows (id, source, position) SELECT id, name, position FROM flows;"
    "DROP TABLE flows;"
    "ALTER TABLE new_flows RENAME TO flows;"
    "ALTER TABLE messages RENAME COLUMN source TO flow;"
    /* SQLite cannot detect that the last page of a long body was zeroed. This column follows the
     * body on that page. */
    "ALTER TABLE messages ADD COLUMN trailer TEXT NOT NULL DEFAULT 'end';"
    "CREATE TABLE bindings ("
    "  flow INTEGER NOT NULL REFERENCES flows,"
    "  binding TEXT NOT NULL,"
    "  named INTEGER NOT NULL," /* 0 once the flow no longer names it, until it is removed */
    "  PRIMARY KEY (flow, binding)) WITHOUT ROWID;"
    "CREATE TABLE keys (" /* for deduplicate-by; see key_records.h */
    "  flow INTEGER NOT NULL REFERENCES flows,"
    "  high INTEGER NOT NULL,"
    "  low INTEGER NOT NULL,"
    "  recorded_at INTEGER NOT NULL," /* milliseconds since 1970 */
    "  PRIMARY KEY (flow, high, low)) WITHOUT ROWID;"
    "CREATE TABLE store (id INTEGER NOT NULL);" /* detects another store copied over this one */
    "INSERT INTO store VALUES (random() | 1);"
    "PRAGMA user_version = 2;";

const char *const schema_migrations[STORE_FORMAT] = {format_1, format_2};
