/* What members and submitters have left in the bucket, once it is unsealed. */
#include "bucket.h"

#include <sys/socket.h>

#include "base/archive.h"
#include "base/units.h"
#include "cluster/directory.h"
#include "cluster/locate.h"
#include "cluster/packing.h"
#include "cluster/publish.h"
#include "cluster/self.h"
#include "core/args.h"
#include "database/cipher.h"
#include "database/db.h"
#include "fuzz.h"
#include "rollout/cluster/parcels.h"
#include "rollout/cluster/ticket.h"
#include "rollout/episode.h"
#include "sandbox/belongings.h"
#include "services.h"
#include "services/kinds.h"
#include "stand_in.h"
#include "storage/export.h"
#include "storage/target.h"
#include "tools/tools.h"

#define BUCKET_URL "https://bucket.s3.a.amazonaws.com/"
#define BUCKET "{'bucket': 'bucket', 'region': 'a', 'access_key': 'a', 'secret_key': 'a'}"
#define MOVED "fedcba9876543210fedcba9876543210"

static fp_service *new_bucket(void)
{
    g_autofree char *values = g_strdelimit(g_strdup(BUCKET), "'", '"');
    fp_service *bucket = g_atomic_rc_box_new(fp_service);
    *bucket = (fp_service){ NULL, g_strdup("a"), &fp_kind_s3, json_loads(values, 0, NULL),
                            .is_trusted = true };
    return bucket;
}

static void leave_cluster(G_GNUC_UNUSED void *unused)
{
    fp_service_unref(fp_self.bucket);
    fp_self = (fp_member_self){ 0 };
}

void join_cluster(void)
{
    fp_self = (fp_member_self){ "self", { "self" }, new_bucket(), .password = "password" };
    keep(&fp_self, leave_cluster);
    skip_pauses();
}

bool reply_as_bucket(const fp_http_request *request, const char *document, fp_http_reply *reply)
{
    if (!g_str_has_prefix(request->url, BUCKET_URL))
        return false;
    const char *key = request->url + strlen(BUCKET_URL);
    if (*key != '?')
        must_be_clean_path(key);
    bool is_read = g_str_equal(request->method, "GET") && *key != '?';
    *reply = (fp_http_reply){ is_read && !document ? 404 : 200,
                              g_hash_table_new(g_str_hash, g_str_equal), g_string_new(NULL) };
    if (is_read && document && request->write) {
        request->write(request->context, document, strlen(document));
    } else if (is_read && document) {
        g_autofree char *binding = g_strconcat("cluster:2:", key, NULL);
        g_autoptr(GBytes) sealed = fp_cipher_seal(document, binding, fuzz_err);
        g_string_append_len(reply->body, g_bytes_get_data(sealed, NULL),
                            (gssize)g_bytes_get_size(sealed));
    }
    return true;
}

const char *with_settings(json_t *document)
{
    static char *usual;
    if (!usual) {
        g_autoptr(fp_settings) settings = fp_settings_new_guest("user");
        usual = fp_settings_encode(settings);
    }
    const char *given = fp_text_in(document, "settings");
    if (!given || strchr(given, '\\')) /* see the target `settings` */
        json_object_set_new(document, "settings", json_string(usual));
    return json_is_object(document) ? keep(json_dumps(document, 0), free) : NULL;
}

static const char *documents[3];
static size_t documents_read;

static void give_documents(const fp_http_request *request, fp_http_reply *reply)
{
    bool gives = g_str_equal(request->method, "GET") && documents_read < G_N_ELEMENTS(documents);
    MUST(reply_as_bucket(request, gives ? documents[documents_read++] : NULL, reply));
}

/* Whatever is read from the bucket, it gets these in turn. */
static void take_documents(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(documents); i++)
        documents[i] = with_settings(take_json());
    documents_read = 0;
    join_cluster();
    reply_with(give_documents);
}

STAND_IN(int, fp_publish, G_GNUC_UNUSED const fp_id *sandbox, G_GNUC_UNUSED fp_error *err)
{
    return 0;
}

static int attempt(const json_t *member, G_GNUC_UNUSED void *context, G_GNUC_UNUSED fp_error *err)
{
    MUST(fp_text_in(member, "address"));
    return 1;
}

/* The input is each document that is read while a sandbox is found by its name, and removed. */
FUZZ(cluster_entry)
{
    take_documents();
    /* A new one, or the last run's owner would be tried first. */
    g_autofree char *name = g_strconcat("a-", fp_id_new().text, NULL);
    fp_search search = { { "sandbox", name }, &(fp_caller){ .role = FP_OPERATOR }, attempt };
    bool is_accepted = succeeded(fp_locate(&search, fuzz_err) != FP_FOUND_FAILED) &&
                       search.entry.value &&
                       succeeded(fp_entry_assign(&search.entry, true, NULL, fuzz_err) == 0) &&
                       succeeded(fp_entry_remove(&search.entry, fuzz_err) == 0);
    fp_document_clear(&search.entry);
    return is_accepted;
}

#define NAMED "{'id': '" MOVED "'}"
#define ENTRY(more) "{'id': '" MOVED "', 'name': 'a', 'tenant': 'b', 'member': 'c', " more "}"

SEEDS(cluster_entry)
{
    SEED_JSON(NAMED, ENTRY("'life': 'a'"), NAMED);
    SEED_JSON(NAMED, ENTRY("'life': 'gone'"), ENTRY("'life': 'gone'"));
    SEED_JSON(NAMED, ENTRY("'life': null, 'archive': '" MOVED "'"));
    SEED_JSON("{'id': 1}", ENTRY("'life': 'a'"));
    SEED_JSON(NAMED, "{'life': 'a'}");
    SEED_JSON(NAMED, ENTRY("'life': 'a', 'archive': '../a'"));
}

/* Appends an archive of names and texts in turn. The facts say where, if they have `part`: true. */
static void append_part(fp_archive *archive, const char *part, bool seals, char *const *entries)
{
    off_t end = lseek(archive->file, 0, SEEK_END);
    if (json_is_true(json_object_get(archive->facts, part)))
        json_object_set_new(archive->facts, part, json_integer(end));
    g_autoptr(fp_packer) packer = fp_packer_new(archive->file, FP_TAR, fuzz_err);
    for (int left = 16; left > 0 && entries[0] && entries[1]; left--, entries += 2) {
        g_autoptr(GBytes) data = seals ? fp_cipher_seal(entries[1], entries[0], fuzz_err)
                                       : g_bytes_new(entries[1], strlen(entries[1]));
        fp_packer_add_data(packer, entries[0], 0600, g_bytes_get_data(data, NULL),
                           g_bytes_get_size(data), fuzz_err);
    }
    fp_packer_finish(packer, fuzz_err);
}

static bool is_revived;

static int revive(void *archive, fp_error *err)
{
    is_revived = succeeded(fp_packing_revive(archive, err) == 0);
    return 0;
}

/* The input is a moving sandbox's facts, the documents, and its tasks' tables and rows in turn. */
FUZZ(cluster_move)
{
    fp_archive archive = { file_with((fuzz_bytes){ "" }), take_json() };
    if (!with_settings(archive.facts))
        return false;
    take_documents();
    append_part(&archive, "", false,
                (char *[]){ FP_EXPORT_MANIFEST,
                            "{\"format\": 1, \"layers\": [], \"steps\": [], \"snapshots\": []}",
                            FP_EXPORT_END, "", NULL });
    append_part(&archive, "tests_at", false, (char *[]){ "tests/a", "", NULL });
    append_part(&archive, "tasks_at", true, take_words());
    MUST(lseek(archive.file, 0, SEEK_SET) == 0);
    /* Its stand-in, in archives.c, rolls back what succeeds. */
    MUST(fp_db_transaction(revive, &archive, fuzz_err) < 0);
    fp_id id = { "" };
    if (!fp_id_in(archive.facts, "id", &id))
        return false;
    g_autoptr(json_t) task = fp_episode_recall(&id, fuzz_err);
    MUST(!task || (is_revived && json_equal(task, json_object_get(archive.facts, "episode"))));
    fp_belongings_remove(&id);
    return is_revived;
}

#define FACTS(more) "{'id': '" MOVED "', 'name': 'a', 'shell': 'YQo=', " more "}"
#define MOUNTING(mount)                                                                           \
    "'settings': '{\\'realm\\': \\'\\', \\'home\\': \\'/\\', \\'user\\': \\'a\\', \\'policy\\': " \
    "\\'\\',"                                                                                     \
    "\\'mounts\\': [\\'" mount "\\']}'"

static void sow_move(const char *facts)
{
    begin_seed();
    PUT_JSON(facts, "", "", "");
}

SEEDS(cluster_move)
{
    sow_move(FACTS("'labels': {'a': 'b'}, 'stopped': true, 'tests_at': true, 'tasks_at': true,"
                   "'episode': {'id': 'a', 'folder': '/a'}, 'passes': [{'token': 'a'}],"
                   "'terms': [{'id': '" MOVED "', 'created_us': 1, 'expires_us': 2,"
                   "'stops_at_expiry': 0}]"));
    PUT_JSON("tasks", "{'id': 'a', 'sandbox': '" MOVED "', 'title': {'base64': 'YQ=='},"
                      "'created_us': 1, 'last_event': 1, 'bytes': 0.5}");
    PUT_JSON("task_steps", "{'task': 'a', 'position': 0, 'record': '{}'}", "task_events",
             "{'task': 'a', 'seq': 1, 'event': '{}'}");
    SEED_JSON(FACTS(MOUNTING(MOVED ":/a")), "{'archive': '" MOVED "'}", "{'sha256': 'a'}", "{}");
    SEED_JSON(FACTS(MOUNTING(MOVED ":/a")), "{'archive': '../a'}");
    SEED_JSON(FACTS(MOUNTING("./a")));
    SEED_JSON("{'name': 'a'}");
    SEED_JSON(NAMED);
    sow_move(FACTS("'episode': {}, 'tasks_at': true"));
    PUT_JSON("tasks", "{}"); /* it fails once the episode is stored */
}

STAND_IN(fp_service *, fp_storage_target, G_GNUC_UNUSED const char *tenant,
         G_GNUC_UNUSED const char *name, G_GNUC_UNUSED char **environment,
         G_GNUC_UNUSED fp_error *err)
{
    return new_bucket();
}

static void give_logs(const fp_http_request *request, fp_http_reply *reply)
{
    const char *part = g_str_has_suffix(request->url, ".jsonl") ? take_text() : "";
    MUST(strstr(request->url, "rollouts/forkpen-") || strstr(request->url, "rollouts%2Fforkpen-"));
    MUST(reply_as_bucket(request, *part ? part : NULL, reply));
}

/* The caller has hung up, so that nothing is waited for. */
static bool call_tool(const fp_tool *tool, const char *argument, const char *path)
{
    fp_caller caller = { .cwd = work_path(),
                         .environment = (char *[]){ "JOB_COMPLETION_INDEX=0", NULL },
                         .connection = socket_with((fuzz_bytes){ "" }, NULL) };
    g_autoptr(json_t) args = json_pack("{ss}", argument, path), result = json_object();
    g_autoptr(json_t) details = json_object();
    fp_call call = { tool, &caller, .args = args, .result = result, .details = details };
    bool is_done = succeeded(tool->run(&call, fuzz_err) == 0);
    must_be_json(result);
    MUST(json_integer_value(json_object_get(result, "resumed")) <= FP_LARGEST_SIZE);
    return is_done;
}

static int attach(void *is_done, G_GNUC_UNUSED fp_error *err)
{
    *(bool *)is_done = call_tool(&fp_tool_rollout_attach, "out", ".");
    return *(bool *)is_done ? 0 : -1;
}

/* The input is a run's ticket, and then what kubectl and the shards' logs say, as each is read. */
FUZZ(rollout_ticket)
{
    const char *ticket = take_text();
    write_work_file(FP_TICKET_FILE, ticket, strlen(ticket));
    skip_pauses();
    reply_with(give_logs);
    bool is_done = false;
    MUST(fp_db_transaction(attach, &is_done, fuzz_err) < 0); /* rolled back */
    return is_done;
}

static void sow_ticket(const char *counts)
{
    g_autofree char *ticket = g_strdup_printf(
        "{'format': 1, 'job': 'forkpen-0a', 'server': 'a', 'context': 'b', 'namespace': 'c',"
        "'storage': 'd', 'submitted': true, 'result': {'e': 1}, %s}",
        counts);
    SEED_JSON(ticket, "{'clusters': [{'cluster': {'server': 'a'}}]}", "",
              "{'status': {'conditions': [{'type': 'Complete', 'status': 'True'}]}}",
              "{'format': 1, 'id': 'a.0', 'task': 'a', 'reward': 1, 'messages': []}\n");
}

SEEDS(rollout_ticket)
{
    sow_ticket("'total': 1, 'resumed': 0, 'kept': 0, 'parts': [0]");
    sow_ticket("'total': 1, 'resumed': 9223372036854775807, 'parts': [0]");
}

static bool would_fetch;

/* It fails, because all that follows writes in the pod's own folder and runs the rollout. */
STAND_IN(int, fp_parcels_receive, G_GNUC_UNUSED const fp_depot *depot, json_t *parcels,
         fp_error *err)
{
    const char *name;
    json_t *is_tree;
    json_object_foreach (parcels, name, is_tree)
        must_be_clean_path(name);
    would_fetch = true;
    return fp_fail(err, FP_UNAVAILABLE, "this is no pod");
}

static void give_nothing(G_GNUC_UNUSED const fp_http_request *request, fp_http_reply *reply)
{
    *reply = (fp_http_reply){ 200, .body = g_string_new(NULL) };
}

FUZZ(shard_orders)
{
    const char *orders = take_text();
    write_work_file("orders", orders, strlen(orders));
    reply_with(give_nothing);
    would_fetch = false;
    MUST(!call_tool(&fp_tool_rollout_shard, "orders", "orders"));
    return would_fetch;
}

#define ORDERS(bucket, parcels)                                                               \
    "{'format': 1, 'run': 'forkpen-0a', 'shards': 2, 'storage': 'a', 'key': 'b', 'args': {}," \
    "'bucket': " bucket ", 'parcels': " parcels "}"

SEEDS(shard_orders)
{
    SEED_JSON(ORDERS(BUCKET, "{'tasks': true, 'finished': false}"));
    SEED_JSON(ORDERS(BUCKET, "{'../a': true}"));
    SEED_JSON(ORDERS("{'region': 'a', 'access_key': 'a', 'secret_key': 'a'}", "{}"));
}
