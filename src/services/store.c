#include "services/store.h"

#include "database/cipher.h"
#include "history/query.h"
#include "quota/tenant.h"
#include "sandbox/names.h"
#include "services/fields.h"
#include "services/kinds.h"

#define OWNED "tenant = ifnull(?1, '')"
#define NAMED OWNED " AND name = ?2"
#define COLUMNS "name, kind, trusted, sealed, is_default"

enum {
    NAME,
    KIND,
    TRUSTED,
    SEALED,
    IS_DEFAULT,
};

enum {
    MOST_SERVICES = 100 /* for each tenant */
};

const char *fp_purpose_name(fp_purpose purpose)
{
    return purpose == FP_RUNS_SANDBOXES ? "sandboxes" : "storage";
}

static fp_service *service_new(const char *tenant, const char *name, const fp_service_kind *kind,
                               bool is_trusted)
{
    fp_service *service = g_atomic_rc_box_new(fp_service);
    *service = (fp_service){ g_strdup(tenant), g_strdup(name), kind, json_object(), is_trusted };
    return service;
}

fp_service *fp_service_ref(const fp_service *service)
{
    return g_atomic_rc_box_acquire((void *)service);
}

static void service_clear(void *box)
{
    fp_service *service = box;
    g_free(service->tenant);
    g_free(service->name);
    json_decref(service->values);
}

void fp_service_unref(fp_service *service)
{
    g_atomic_rc_box_release_full(service, service_clear);
}

/* So that a row cannot be given to another tenant, or be made trusted, without the key. */
static char *binding_of(const fp_service *service)
{
    g_autofree char *qualified = fp_tenant_qualify(service->tenant, service->name);
    return g_strdup_printf("service:%s:%s:%d", qualified, service->kind->name, service->is_trusted);
}

static fp_service *describe_row(const char *tenant, fp_query *row, fp_error *err)
{
    const fp_service_kind *kind = fp_service_kind_named(fp_query_text(row, KIND), err);
    return kind ? service_new(tenant, fp_query_text(row, NAME), kind,
                              sqlite3_column_int(row, TRUSTED))
                : NULL;
}

static int open_values(fp_service *service, fp_query *row, fp_error *err)
{
    g_autofree char *binding = binding_of(service);
    g_autofree char *what = g_strconcat("the provider ", service->name, NULL);
    const void *sealed = sqlite3_column_blob(row, SEALED);
    char *text =
        fp_cipher_open(sealed, (size_t)sqlite3_column_bytes(row, SEALED), binding, what, err);
    if (!text)
        return -1;
    json_object_update_new(service->values, json_loads(text, 0, NULL));
    fp_secret_free(text);
    return 0;
}

static int fail_unknown(const char *name, fp_error *err)
{
    return fp_fail(err, FP_NOT_FOUND,
                   "no provider is named '%.80s'; `forkpen provider ls` lists them, and `forkpen "
                   "provider add` adds one",
                   name);
}

/* Returns 1 and `*service`, 0 if there is none, or -1. */
static int find(const char *tenant, const char *name, bool with_values, fp_service **service,
                fp_error *err)
{
    g_autoptr(fp_query) row =
        fp_select_rows(err, "SELECT " COLUMNS " FROM services WHERE " NAMED, "tt", tenant, name);
    int found = row ? fp_query_step(row, err) : -1;
    if (found <= 0)
        return found;
    *service = describe_row(tenant, row, err);
    return !*service || (with_values && open_values(*service, row, err) < 0) ? -1 : 1;
}

fp_service *fp_service_find(const char *tenant, const char *name, fp_error *err)
{
    g_autoptr(fp_service) service = NULL;
    int found = find(tenant, name, true, &service, err);
    if (found != 0)
        return found < 0 ? NULL : g_steal_pointer(&service);
    const fp_service_kind *kind = fp_service_kind_named(name, err);
    if (kind && kind->is_implicit && !tenant)
        return service_new(NULL, name, kind, true);
    fail_unknown(name, err);
    return NULL;
}

int fp_service_check_purpose(const fp_service *service, fp_purpose purpose, fp_error *err)
{
    return service->kind->purpose == purpose
               ? 0
               : fp_fail(err, FP_NOT_FOUND, "%s is for %s, not for %s", service->name,
                         fp_purpose_name(service->kind->purpose), fp_purpose_name(purpose));
}

fp_service *fp_service_load(const char *tenant, const char *name, fp_purpose purpose,
                            char **environment, fp_error *err)
{
    g_autoptr(fp_service) service = fp_service_find(tenant, name, err);
    return !service || fp_service_check_purpose(service, purpose, err) < 0 ||
                   fp_fields_complete(service, environment, err) < 0
               ? NULL
               : g_steal_pointer(&service);
}

int fp_service_default(const char *tenant, fp_purpose purpose, char **name, fp_error *err)
{
    g_autoptr(fp_query) row = fp_select_rows(
        err, "SELECT name FROM services WHERE " OWNED " AND purpose = ?2 AND is_default", "ti",
        tenant, (int64_t)purpose);
    int found = row ? fp_query_step(row, err) : -1;
    if (found > 0)
        *name = g_strdup(fp_query_text(row, 0));
    return found;
}

static int check_may_change(const fp_service *stored, bool by_administrator, fp_error *err)
{
    return stored->is_trusted && !by_administrator
               ? fp_fail(err, FP_DENIED, "the administrator set up %s, and alone may change it",
                         stored->name)
               : 0;
}

static int check_room(const fp_service *service, fp_error *err)
{
    g_autoptr(fp_service) earlier = NULL;
    int found = find(service->tenant, service->name, false, &earlier, err);
    if (found > 0 && earlier->kind != service->kind)
        return fp_fail(err, FP_ALREADY_EXISTS, "%s is of the kind %s; remove it first",
                       earlier->name, earlier->kind->name);
    if (found != 0)
        return found < 0 ? -1 : check_may_change(earlier, service->is_trusted, err);
    int is_full = fp_execute(err, "SELECT 1 FROM services WHERE " OWNED " LIMIT 1 OFFSET ?2", "ti",
                             service->tenant, (int64_t)MOST_SERVICES - 1);
    return is_full > 0 ? fp_fail(err, FP_TOO_LARGE, "there are %d providers already; remove one",
                                 MOST_SERVICES)
                       : is_full;
}

static int write_row(void *context, fp_error *err)
{
    const fp_service *service = context;
    if (check_room(service, err) < 0)
        return -1;
    g_autofree char *binding = binding_of(service);
    char *text = fp_json_text(service->values, JSON_COMPACT);
    g_autoptr(GBytes) sealed = fp_cipher_seal(text, binding, err);
    fp_secret_free(text);
    g_autoptr(fp_query) query =
        sealed ? fp_select_rows(err,
                                "INSERT INTO services VALUES (ifnull(?, ''), ?, ?, ?, ?, ?, 0) ON "
                                "CONFLICT DO UPDATE SET trusted = ?5, sealed = ?6",
                                "tttif", service->tenant, service->name, service->kind->name,
                                (int64_t)service->kind->purpose, service->is_trusted)
               : NULL;
    if (!query)
        return -1;
    sqlite3_bind_blob(query, 6, g_bytes_get_data(sealed, NULL), (int)g_bytes_get_size(sealed),
                      SQLITE_STATIC);
    return fp_query_step(query, err);
}

/* `--provider docker` must never turn out to be a machine's shell. */
static int check_name(const char *name, const fp_service_kind *kind, fp_error *err)
{
    const fp_service_kind *namesake = fp_service_kind_named(name, err);
    if (g_str_equal(name, "native") || (namesake && namesake != kind))
        return fp_fail(err, FP_INVALID_ARGS, "'%s' names another kind; choose another name", name);
    return fp_name_check(name, err);
}

int fp_service_store(fp_service_access access, const char *name, const fp_service_kind *kind,
                     json_t *values, fp_error *err)
{
    g_autoptr(fp_service) service = service_new(access.tenant, name, kind, access.by_administrator);
    json_object_update(service->values, values);
    return check_name(name, kind, err) < 0 || fp_fields_check(service, err) < 0 ||
                   fp_db_transaction(write_row, service, err) < 0
               ? -1
               : fp_db_sync(err);
}

typedef struct {
    fp_service_access access;
    const char *name;
    bool is_default;
} change;

static int delete_row(void *context, fp_error *err)
{
    const change *asked = context;
    g_autoptr(fp_service) stored = NULL;
    int found = find(asked->access.tenant, asked->name, false, &stored, err);
    if (found <= 0)
        return found < 0 ? -1 : fail_unknown(asked->name, err);
    return check_may_change(stored, asked->access.by_administrator, err) < 0
               ? -1
               : fp_execute(err, "DELETE FROM services WHERE " NAMED, "tt", stored->tenant,
                            stored->name);
}

int fp_service_remove(fp_service_access access, const char *name, fp_error *err)
{
    return fp_db_transaction(delete_row, &(change){ access, name }, err) < 0 ? -1 : fp_db_sync(err);
}

static int mark_default(void *context, fp_error *err)
{
    const change *asked = context;
    g_autoptr(fp_service) stored = NULL;
    int found = find(asked->access.tenant, asked->name, false, &stored, err);
    if (found <= 0)
        return found < 0 ? -1 : fail_unknown(asked->name, err);
    return fp_execute(err,
                      "UPDATE services SET is_default = name = ?2 AND ?3 WHERE " OWNED
                      " AND (name = ?2 OR (?3 AND purpose = ?4))",
                      "ttfi", stored->tenant, stored->name, asked->is_default,
                      (int64_t)stored->kind->purpose);
}

int fp_service_set_default(const char *tenant, const char *name, bool is_default, fp_error *err)
{
    change asked = { { tenant }, name, is_default };
    return fp_db_transaction(mark_default, &asked, err) < 0 ? -1 : fp_db_sync(err);
}

/* One that cannot be opened is still listed, so that it can be found and removed. */
static json_t *show_row(fp_service_access access, fp_query *row, fp_error *err)
{
    g_autoptr(fp_service) service = describe_row(access.tenant, row, err);
    if (!service)
        return NULL;
    const char *problem = open_values(service, row, err) < 0 ? err->message : NULL;
    return json_pack("{ss ss ss sb ss so ss*}", "name", service->name, "kind", service->kind->name,
                     "purpose", fp_purpose_name(service->kind->purpose), "default",
                     sqlite3_column_int(row, IS_DEFAULT), "set_by",
                     service->is_trusted ? "administrator" : "tenant", "settings",
                     fp_fields_masked(service, access.by_administrator), "problem", problem);
}

json_t *fp_service_list(fp_service_access access, fp_error *err)
{
    g_autoptr(json_t) list = json_array();
    g_autoptr(fp_query) row = fp_select_rows(
        err, "SELECT " COLUMNS " FROM services WHERE " OWNED " ORDER BY name", "t", access.tenant);
    int found = -1;
    while (row && (found = fp_query_step(row, err)) > 0)
        if (json_array_append_new(list, show_row(access, row, err)) < 0)
            return NULL;
    return found < 0 ? NULL : g_steal_pointer(&list);
}
