#include "store/db_schema.h"

#include <glib.h>

static const char first_format[] =
    "CREATE TABLE sandboxes("
    "  id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, project BLOB, git_dir BLOB,"
    "  options TEXT NOT NULL, created_us INTEGER NOT NULL, command BLOB NOT NULL,"
    "  exit_code INTEGER NOT NULL);"
    "CREATE INDEX sandboxes_by_project ON sandboxes(project, created_us);"

    "CREATE TABLE sandbox_layers("
    "  sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE, position INTEGER NOT NULL,"
    "  layer TEXT NOT NULL, PRIMARY KEY (sandbox, position));"
    "CREATE INDEX sandbox_layers_by_layer ON sandbox_layers(layer);"

    "CREATE TABLE ledger("
    "  seq INTEGER PRIMARY KEY, prev TEXT NOT NULL, hash TEXT NOT NULL, entry TEXT NOT NULL);"
    "CREATE TABLE ledger_head(seq INTEGER NOT NULL, hash TEXT NOT NULL);"
    "INSERT INTO ledger_head VALUES (0, hex(zeroblob(32)));"
    "CREATE TABLE ledger_started(request_id TEXT NOT NULL UNIQUE, entry TEXT NOT NULL);";

const char *const fp_db_migrations[] = { first_format };
const size_t fp_db_format = G_N_ELEMENTS(fp_db_migrations);
