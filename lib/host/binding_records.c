#include "binding_records.h"

void bindings_record(struct database *database, int64_t flow, const char *const *bindings,
                     bool replace)
{
    if (replace)
        database_run(database, "UPDATE bindings SET named = 0 WHERE flow = ?", "i", flow);
    for (; *bindings; bindings++)
        database_run(database, "REPLACE INTO bindings (flow, binding, named) VALUES (?, ?, 1)",
                     "it", flow, *bindings);
}

static void collect_bindings(struct database *database, int64_t flow, bool named, GHashTable *set)
{
    sqlite3_stmt *rows =
        database_query(database, "SELECT binding FROM bindings WHERE flow = ? AND named = ?", "ii",
                       flow, (int64_t)named);
    while (database_step(database, rows))
        g_hash_table_add(set, g_strdup((const char *)sqlite3_column_text(rows, 0)));
}

static GHashTable *new_string_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
}

GStrv bindings_find_obsolete(struct database *database, const GPtrArray *records,
                             const struct flow_identity *identity)
{
    g_autoptr(GHashTable) dropped = new_string_set();
    g_autoptr(GHashTable) named = new_string_set();
    for (guint i = 0; i < records->len; i++) {
        const struct flow_record *record = records->pdata[i];
        if (identity_has_same_input(identity, &record->identity))
            collect_bindings(database, record->id, false, dropped);
    }
    /* Considers flows of any resource, because the readers of one stream are different
     * resources. */
    for (guint i = 0; i < records->len && g_hash_table_size(dropped); i++) {
        const struct flow_record *record = records->pdata[i];
        if (identity_shares_server(identity, &record->identity))
            collect_bindings(database, record->id, true, named);
    }

    g_autoptr(GStrvBuilder) obsolete = g_strv_builder_new();
    GHashTableIter iterator;
    gpointer binding;
    g_hash_table_iter_init(&iterator, dropped);
    while (g_hash_table_iter_next(&iterator, &binding, nullptr))
        if (!g_hash_table_contains(named, binding))
            g_strv_builder_add(obsolete, binding);
    return g_strv_builder_end(obsolete);
}

void bindings_delete(struct database *database, const GPtrArray *records,
                     const struct flow_identity *identity, const char *binding)
{
    for (guint i = 0; i < records->len; i++) {
        const struct flow_record *record = records->pdata[i];
        if (identity_shares_server(identity, &record->identity))
            database_run(database,
                         "DELETE FROM bindings WHERE flow = ? AND binding = ? AND named = 0", "it",
                         record->id, binding);
    }
}
