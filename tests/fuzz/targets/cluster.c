/* What a member reads from the bucket, and hears from those that it asks. See also http.c. */
#include "cluster/gather.h"
#include "cluster/peers.h"
#include "cluster/self.h"
#include "cluster/tables.h"
#include "core/dispatch.h"
#include "database/cipher.h"
#include "database/db.h"
#include "fuzz.h"
#include "stand_in.h"

/* Whoever has only the bucket can change a document, or write one. The input is the change. */
FUZZ(cluster_seal)
{
    fuzz_bytes forged = take_rest();
    g_autoptr(GBytes) sealed = fp_cipher_seal("{\"a\": 1}", "here", fuzz_err);
    MUST(sealed && !succeeded(fp_cipher_open(forged.data, forged.size, "there", "it", fuzz_err)));
    size_t size = MIN(forged.size, g_bytes_get_size(sealed));
    g_autofree char *changed = g_memdup2(g_bytes_get_data(sealed, NULL), size);
    for (size_t i = 0; i < size; i++)
        changed[i] = (char)(changed[i] ^ forged.data[i]);
    g_autoptr(GBytes) read = g_bytes_new(changed, size);
    g_autofree char *text = fp_cipher_open(changed, size, "here", "it", fuzz_err);
    MUST(succeeded(text) == g_bytes_equal(read, sealed));
    return text;
}

SEEDS(cluster_seal)
{
    begin_seed();
    put_bytes((char[64]){ 0 }, 64);
}

static int store_tables(void *merged, fp_error *err)
{
    MUST(fp_tables_create(err) == 0);
    g_autoptr(json_t) before = fp_tables_copy(err);
    if (fp_tables_move(before, merged, err) < 0)
        return -1;
    g_autoptr(json_t) after = fp_tables_copy(err);
    MUST(after);
    return fp_tables_move(after, before, err);
}

/* The input is three copies of the shared tables: the last one agreed, ours, and the bucket's. */
FUZZ(cluster_tables)
{
    json_t *base = take_json(), *ours = take_json(), *theirs = take_json();
    if (!base || !ours || !theirs)
        return false;
    g_strfreev(fp_tables_removed_tenants(base, ours, theirs));
    g_autoptr(json_t) merged = fp_tables_merge(base, ours, theirs);
    MUST(fp_tables_weigh(merged, "a") <= fp_tables_weigh(merged, NULL));
    /* Its stand-in, in archives.c, rolls back what succeeds. */
    MUST(!succeeded(fp_db_transaction(store_tables, merged, fuzz_err) == 0));
    return fuzz_err->code == FP_INTERRUPTED;
}

SEEDS(cluster_tables)
{
    SEED_JSON("{'tenants': {'b': {'created_us': 1}}, 'members': {'c': {'name': 'c'}}}",
              "{'tenants': {'b': {'created_us': 1}}, 'members': {'d': {'name': 'd', 'life': 1.5}}}",
              "{'tenants': {}, 'members': {'c': {'name': 'c'}}, 'tokens': {'e': {'parent': 'f'},"
              "'f': {'tenant': 'a', 'expires_us': 1}}, 'saved_snapshots': {'g': {'archive': 'g',"
              "'project': {'base64': 'YQ=='}, 'step': 1}}}");
}

STAND_IN(json_t *, fp_peers, G_GNUC_UNUSED bool with_self, G_GNUC_UNUSED fp_error *err)
{
    return json_pack("[{ss ss} {ss ss}]", "name", "a", "address", "a", "name", "b", "address", "b");
}

/* In turn, since each takes input. */
STAND_IN(json_t *, fp_peers_each, const json_t *members,
         json_t *(*work)(const json_t *member, void *context), void *context)
{
    json_t *results = json_array();
    for (size_t i = 0; i < json_array_size(members); i++) {
        json_t *result = work(json_array_get(members, i), context);
        json_array_append_new(results, result ? result : json_null());
    }
    return results;
}

/* The input is a tool, an offset, and the pages with which two other members answer. */
FUZZ(cluster_answers)
{
    const fp_tool *tool = fp_registry_find(take_text());
    g_autoptr(json_t) args = json_pack("{si}", "offset", take_byte()), result = json_object();
    if (!tool || g_str_equal(tool->name, "tenant_usage")) /* which reads the shared tables too */
        return false;
    fp_call call = { tool, &(fp_caller){ "http", .connection = -1 }, .args = args,
                     .result = result };
    fp_self.name = "self";
    MUST(fp_gather(&call, fuzz_err) == 0);
    fp_self.name = NULL;
    must_be_json(result);
    return json_object_size(result) > 0 && !json_object_get(result, "unreachable");
}

SEEDS(cluster_answers)
{
    begin_seed();
    PUT_JSON("dashboard", "\1{'result': {'sandboxes': [{'running': true}], 'next_offset': 1,"
                          "'usage': {'cpus': 0.5, 'disk': 1}}}");
    PUT_JSON("{'result': {'sandboxes': [{'usage': {'cpus': 1}}]}}",
             "{'result': {'sandboxes': [{}], 'usage': {'cpus': 1, 'disk': 2}}}");
    SEED_JSON("resources", "\1{'result': {'count': 1}}",
              "{'result': {'count': 9223372036854775807}}");
    SEED_JSON("approval_list", "\1{'result': {'approvals': [{'created': 'a'}, {'created_us': 1}]}}",
              "{'error': {'code': 'conflict', 'message': 'a'}}");
}
