#include "database/db_schema.h"

#include <glib.h>

static const char first_format[] =
    "CREATE TABLE sandboxes("
    "  id TEXT PRIMARY KEY, name TEXT NOT NULL, project BLOB, settings TEXT NOT NULL,"
    "  labels TEXT NOT NULL, state TEXT NOT NULL, failure BLOB, created_us INTEGER NOT NULL,"
    "  expires_us INTEGER, listed INTEGER NOT NULL DEFAULT 1, tenant TEXT NOT NULL DEFAULT '',"
    "  UNIQUE (tenant, name));"
    "CREATE INDEX sandboxes_by_project ON sandboxes(project, created_us);"
    "CREATE INDEX sandboxes_by_expiry ON sandboxes(expires_us) WHERE expires_us IS NOT NULL;"

    /* history/tree.h says what these columns mean. */
    "CREATE TABLE layers("
    "  id TEXT PRIMARY KEY, parent TEXT, depth INTEGER NOT NULL, import TEXT, shortcut TEXT,"
    "  weight INTEGER, synced INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;"
    "CREATE INDEX layers_by_parent ON layers(parent);"
    "CREATE INDEX layers_by_shortcut ON layers(shortcut) WHERE shortcut NOT NULL;"
    "CREATE INDEX layers_unsynced ON layers(synced) WHERE synced = 0;"
    "CREATE TABLE steps("
    "  sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE, number INTEGER NOT NULL,"
    "  time_us INTEGER NOT NULL, tool TEXT NOT NULL, command BLOB NOT NULL,"
    "  exit_code INTEGER NOT NULL, overlapped INTEGER NOT NULL, head TEXT,"
    "  replaces_all INTEGER NOT NULL, returns_to INTEGER, lost INTEGER NOT NULL DEFAULT 0,"
    "  PRIMARY KEY (sandbox, number)) WITHOUT ROWID;"
    "CREATE INDEX steps_by_head ON steps(head) WHERE head NOT NULL;"
    "CREATE TABLE snapshots("
    "  sandbox TEXT NOT NULL, sandbox_name TEXT NOT NULL, name TEXT NOT NULL,"
    "  step INTEGER NOT NULL, head TEXT, time_us INTEGER NOT NULL, automatic INTEGER NOT NULL,"
    "  project BLOB, settings TEXT NOT NULL, tenant TEXT, UNIQUE (sandbox, name));"
    "CREATE INDEX snapshots_by_tenant ON snapshots(tenant) WHERE tenant NOT NULL;"
    "CREATE INDEX snapshots_by_name ON snapshots(name);"
    "CREATE INDEX snapshots_by_head ON snapshots(head);"
    "CREATE TRIGGER sandbox_removed AFTER DELETE ON sandboxes BEGIN"
    "  DELETE FROM snapshots WHERE sandbox = old.id AND automatic; END;"
    /* Layers that have lost a reference, which may have been their last. */
    "CREATE TABLE released(id TEXT PRIMARY KEY) WITHOUT ROWID;"
    "CREATE TRIGGER step_removed AFTER DELETE ON steps WHEN old.head NOT NULL BEGIN"
    "  INSERT INTO released VALUES (old.head) ON CONFLICT DO NOTHING; END;"
    "CREATE TRIGGER snapshot_removed AFTER DELETE ON snapshots WHEN old.head NOT NULL BEGIN"
    "  INSERT INTO released VALUES (old.head) ON CONFLICT DO NOTHING; END;"
    "CREATE TRIGGER shortcut_replaced AFTER UPDATE OF shortcut ON layers BEGIN"
    "  INSERT OR IGNORE INTO released VALUES (old.shortcut); END;"
    "CREATE TRIGGER layer_removed AFTER DELETE ON layers BEGIN"
    "  INSERT OR IGNORE INTO released VALUES (old.parent), (old.shortcut); END;"

    "CREATE TABLE breaches("
    "  sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE, name TEXT NOT NULL,"
    "  soft INTEGER NOT NULL, time_us INTEGER NOT NULL, used REAL NOT NULL,"
    "  violations INTEGER NOT NULL, actions INTEGER NOT NULL,"
    "  PRIMARY KEY (sandbox, name, soft)) WITHOUT ROWID;"

    "CREATE TABLE approvals("
    "  id TEXT PRIMARY KEY, key TEXT NOT NULL, state TEXT NOT NULL, realm BLOB NOT NULL,"
    "  sandbox TEXT, fork TEXT, created_us INTEGER NOT NULL, lasts_us INTEGER NOT NULL,"
    "  expires_us INTEGER NOT NULL, always_s REAL NOT NULL, reason BLOB, request TEXT NOT NULL,"
    "  effect TEXT, shown TEXT);"
    "CREATE INDEX approvals_by_key ON approvals(key);"
    "CREATE TRIGGER approvals_go_with_their_sandbox AFTER DELETE ON sandboxes BEGIN"
    "  DELETE FROM approvals WHERE sandbox = old.id; END;"
    "CREATE TRIGGER forks_expire_with_their_approval AFTER DELETE ON approvals BEGIN"
    "  UPDATE sandboxes SET expires_us = 1 WHERE id = old.fork AND NOT listed; END;"
    "CREATE TABLE standing_rules("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, realm BLOB NOT NULL, rule BLOB NOT NULL,"
    "  created_us INTEGER NOT NULL, expires_us INTEGER, alias INTEGER, UNIQUE (realm, rule));"

    "CREATE TABLE jobs("
    "  id TEXT PRIMARY KEY, sandbox TEXT REFERENCES sandboxes ON DELETE CASCADE,"
    "  state TEXT NOT NULL, created_us INTEGER NOT NULL, ended_us INTEGER, bytes INTEGER,"
    "  command BLOB NOT NULL, secrets TEXT NOT NULL, took_input INTEGER, result TEXT,"
    "  tenant TEXT, user TEXT);"
    "CREATE INDEX jobs_by_sandbox ON jobs(sandbox);"

    "CREATE TABLE tenants("
    "  name TEXT PRIMARY KEY, created_us INTEGER NOT NULL, leaving INTEGER NOT NULL DEFAULT 0,"
    "  policy BLOB, sandboxes INTEGER, running INTEGER, memory INTEGER, disk INTEGER,"
    "  calls_per_s REAL, calls INTEGER NOT NULL DEFAULT 0, cpu_time_s REAL NOT NULL DEFAULT 0,"
    "  ledger_seq INTEGER NOT NULL DEFAULT 0,"
    "  ledger_hash TEXT NOT NULL DEFAULT (hex(zeroblob(32))));"
    "CREATE TABLE tokens("
    "  id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, role TEXT NOT NULL, folder BLOB,"
    "  tenant TEXT REFERENCES tenants ON DELETE CASCADE, user TEXT, sandbox TEXT,"
    "  parent TEXT, created_us INTEGER NOT NULL, expires_us INTEGER);"
    "CREATE INDEX tokens_by_parent ON tokens(parent);"
    "CREATE INDEX tokens_by_tenant ON tokens(tenant);"
    "CREATE TABLE network_defaults(project BLOB PRIMARY KEY, rules TEXT NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE secrets("
    "  name TEXT NOT NULL, hosts TEXT NOT NULL, sealed BLOB NOT NULL, tenant TEXT NOT NULL,"
    "  PRIMARY KEY (tenant, name));"

    "CREATE TABLE idempotency_keys("
    "  key TEXT PRIMARY KEY, request TEXT NOT NULL, time_us INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE INDEX idempotency_keys_by_time ON idempotency_keys(time_us);"

    "CREATE TABLE ledger("
    "  seq INTEGER PRIMARY KEY, prev TEXT NOT NULL, hash TEXT NOT NULL, entry TEXT NOT NULL);"
    /* The rows that hold a tenant's data. Those of its own calls are links of its chain too. */
    "CREATE TABLE ledger_tenants("
    "  row INTEGER PRIMARY KEY, tenant TEXT NOT NULL, seq INTEGER, prev TEXT, hash TEXT);"
    "CREATE INDEX ledger_by_tenant ON ledger_tenants(tenant, seq);"
    "CREATE TABLE ledger_head(seq INTEGER NOT NULL, hash TEXT NOT NULL);"
    "INSERT INTO ledger_head VALUES (0, hex(zeroblob(32)));"
    "CREATE TABLE ledger_started("
    "  request_id TEXT NOT NULL UNIQUE, entry TEXT NOT NULL, tenant TEXT, part INTEGER NOT NULL);";

static const char second_format[] =
    /* Skills and assets. No tenant, app or skill is ''; assets/shelf.h says what they mean. */
    "CREATE TABLE bundles("
    "  id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, app TEXT NOT NULL, skill TEXT NOT NULL,"
    "  published INTEGER NOT NULL, digest TEXT NOT NULL, entries INTEGER NOT NULL,"
    "  bytes INTEGER NOT NULL, changed_us INTEGER NOT NULL, UNIQUE (tenant, app, skill, "
    "published));"
    "CREATE TABLE bundle_entries("
    "  bundle INTEGER NOT NULL REFERENCES bundles ON DELETE CASCADE, path TEXT NOT NULL,"
    "  mode INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (bundle, path));"
    "CREATE TABLE cache("
    "  key TEXT PRIMARY KEY, tenant TEXT NOT NULL, label TEXT NOT NULL, bytes INTEGER NOT NULL,"
    "  used_us INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE install_settings(name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;"

    /* Custom tools. */
    "CREATE TABLE custom_tools("
    "  tenant TEXT NOT NULL, name TEXT NOT NULL, shared INTEGER NOT NULL, manifest TEXT NOT NULL,"
    "  PRIMARY KEY (tenant, name));"
    "CREATE TABLE search_engine("
    "  id INTEGER PRIMARY KEY, kind TEXT NOT NULL, url TEXT NOT NULL, secret TEXT,"
    "  for_tenants INTEGER NOT NULL, from_inside INTEGER NOT NULL);"

    "CREATE TABLE retention(id INTEGER PRIMARY KEY, age_ms INTEGER NOT NULL, rows INTEGER NOT "
    "NULL);"

    /* Images. */
    "CREATE TABLE images("
    "  digest TEXT PRIMARY KEY, source BLOB, config TEXT NOT NULL, workdir BLOB, home BLOB NOT "
    "NULL,"
    "  shared INTEGER NOT NULL, created_us INTEGER NOT NULL, used_us INTEGER NOT NULL);"
    "CREATE TABLE image_layers(id TEXT PRIMARY KEY, key TEXT UNIQUE, bytes INTEGER NOT NULL);"
    "CREATE TABLE image_parts("
    "  image TEXT NOT NULL REFERENCES images ON DELETE CASCADE, position INTEGER NOT NULL,"
    "  layer TEXT NOT NULL, PRIMARY KEY (image, position)) WITHOUT ROWID;"
    /* One with a stamp is only the path that the image was read from. */
    "CREATE TABLE image_names("
    "  name BLOB PRIMARY KEY, image TEXT NOT NULL REFERENCES images ON DELETE CASCADE,"
    "  stamp TEXT NOT NULL, chosen INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TRIGGER image_name_moved AFTER UPDATE ON image_names WHEN old.image != new.image BEGIN"
    "  UPDATE images SET shared = 0 WHERE digest = old.image"
    "  AND digest NOT IN (SELECT image FROM image_names WHERE stamp = ''); END;"
    "CREATE VIEW image_needs AS SELECT * FROM ("
    "  SELECT settings ->> 'image_digest' AS image, 'the sandbox ' || name AS needer FROM sandboxes"
    "  UNION ALL SELECT settings ->> 'image_digest', 'the snapshot ' || sandbox_name || '@' || name"
    "  FROM snapshots) WHERE image NOT NULL;"

    /* Stored settings of providers and storage targets. */
    "CREATE TABLE services("
    "  tenant TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, purpose INTEGER NOT NULL,"
    "  trusted INTEGER NOT NULL, sealed BLOB NOT NULL, is_default INTEGER NOT NULL,"
    "  PRIMARY KEY (tenant, name));"
    "CREATE TRIGGER services_go_with_their_tenant AFTER DELETE ON tenants BEGIN"
    "  DELETE FROM services WHERE tenant = old.name; END;"

    /* Places that were started, and not yet stopped. */
    "CREATE TABLE places("
    "  id TEXT PRIMARY KEY, tenant TEXT, settings TEXT NOT NULL, started INTEGER NOT NULL);"

    /*
     * Storage. `head` is the state that was last restored or saved, and `version` the target's.
     * `attempt` is the fingerprint of a save that began, and may or may not have arrived.
     */
    "CREATE TABLE workspaces("
    "  sandbox TEXT PRIMARY KEY REFERENCES sandboxes ON DELETE CASCADE, tenant TEXT NOT NULL,"
    "  storage TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, head TEXT,"
    "  saved_us INTEGER, failure BLOB, attempt TEXT, UNIQUE (tenant, storage, name));"
    "CREATE TABLE download_links("
    "  hash TEXT PRIMARY KEY, tenant TEXT REFERENCES tenants ON DELETE CASCADE, token TEXT,"
    "  storage TEXT NOT NULL, workspace TEXT NOT NULL, path BLOB NOT NULL,"
    "  expires_us INTEGER NOT NULL);"
    "CREATE INDEX download_links_by_expiry ON download_links(expires_us);"
    "CREATE INDEX download_links_by_tenant ON download_links(tenant);"

    /* The E2B and SandboxFusion fronts. */
    "ALTER TABLE tokens ADD front TEXT;"
    "ALTER TABLE sandboxes ADD stops_at_expiry INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE passes("
    "  sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,"
    "  token TEXT NOT NULL REFERENCES tokens ON DELETE CASCADE, access TEXT NOT NULL,"
    "  traffic TEXT NOT NULL, public INTEGER NOT NULL, PRIMARY KEY (sandbox, token)) WITHOUT ROWID;"
    "CREATE INDEX passes_by_token ON passes(token);"

    /* Tasks. `brief` and `spec` are encrypted, and go when the task ends. */
    "CREATE TABLE tasks("
    "  id TEXT PRIMARY KEY, sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,"
    "  tenant TEXT, title BLOB NOT NULL, created_us INTEGER NOT NULL, state TEXT, progress TEXT,"
    "  last_event INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0, brief BLOB);"
    "CREATE INDEX tasks_by_sandbox ON tasks(sandbox);"
    "CREATE TABLE task_steps("
    "  task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE, position INTEGER NOT NULL,"
    "  record TEXT NOT NULL, spec BLOB, PRIMARY KEY (task, position));"
    "CREATE TABLE task_events("
    "  task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE, seq INTEGER NOT NULL,"
    "  event TEXT NOT NULL, PRIMARY KEY (task, seq));"

    /* Rollouts. */
    "CREATE TABLE rollouts (folder BLOB PRIMARY KEY, started_us INTEGER NOT NULL) WITHOUT ROWID;";

static const char third_format[] =
    /* For the disk quota, which reads these from the indexes, and so reads no long text. */
    "ALTER TABLE sandboxes ADD bytes INTEGER AS (length(CAST(settings || labels AS BLOB)));"
    "ALTER TABLE snapshots ADD bytes INTEGER AS (length(CAST(settings AS BLOB)));"
    "CREATE INDEX sandbox_sizes ON sandboxes(tenant, bytes);"
    "CREATE INDEX snapshot_sizes ON snapshots(tenant, bytes) WHERE tenant NOT NULL;"

    /* For the pages of a listing. */
    "CREATE INDEX sandboxes_by_age ON sandboxes(created_us) WHERE listed;"
    "CREATE INDEX sandboxes_by_tenant ON sandboxes(tenant, created_us) WHERE listed;";

const char *const fp_db_migrations[] = { first_format, second_format, third_format };
const size_t fp_db_format = G_N_ELEMENTS(fp_db_migrations);
