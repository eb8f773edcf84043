#include "rollout/cluster/ticket.h"

#include "base/units.h"
#include "services/kinds.h"
#include "storage/target.h"

enum {
    LARGEST_TICKET = 1 << 20
};

static int find_cluster(fp_ticket *ticket, const fp_caller *caller, fp_error *err)
{
    json_t *facts = ticket->facts;
    const char *server = fp_text(facts, "server");
    fp_kubectl asked = { caller, fp_text(facts, "context"), fp_text(facts, "namespace") };
    g_autoptr(json_t) place = fp_kubectl_locate(&asked, err);
    if (!place)
        return -1;
    /* Another cluster would say that the Job is gone. */
    if (server && !g_str_equal(server, fp_text(place, "server")))
        return fp_fail(
            err, FP_CONFLICT,
            "the run is on the cluster at %.200s, but the context %.200s is now another; "
            "use the kubeconfig that submitted it",
            server, fp_text(place, "context"));
    json_object_update(facts, place);
    ticket->kubectl =
        (fp_kubectl){ caller, fp_text(facts, "context"), fp_text(facts, "namespace") };
    return 0;
}

static int find_bucket(fp_ticket *ticket, const fp_caller *caller, fp_error *err)
{
    fp_service *bucket = ticket->bucket =
        fp_storage_target(NULL, fp_text(ticket->facts, "storage"), caller->environment, err);
    if (!bucket)
        return fp_fail_prefix(err, "a run on a cluster needs an s3 --storage");
    if (bucket->kind != &fp_kind_s3)
        return fp_fail(err, FP_INVALID_ARGS, "pods cannot reach %s; name an s3 one with --storage",
                       bucket->name);
    json_object_set_new(ticket->facts, "storage", json_string(bucket->name));
    ticket->depot = (fp_depot){ bucket, fp_text(ticket->facts, "job") };
    return fp_depot_probe(&ticket->depot, err);
}

int fp_ticket_open(fp_ticket *ticket, const fp_caller *caller, json_t *facts, fp_error *err)
{
    ticket->facts = facts;
    return find_cluster(ticket, caller, err) < 0 ? -1 : find_bucket(ticket, caller, err);
}

bool fp_ticket_exists(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, FP_TICKET_FILE, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* With room to count on from it. */
static bool is_count(const json_t *value)
{
    return json_integer_value(value) >= 0 && json_integer_value(value) <= FP_LARGEST_SIZE;
}

static bool has_sound_counts(const json_t *facts)
{
    const json_t *parts = json_object_get(facts, "parts");
    for (size_t shard = 0; shard < json_array_size(parts); shard++)
        if (!is_count(json_array_get(parts, shard)))
            return false;
    return is_count(json_object_get(facts, "resumed")) && is_count(json_object_get(facts, "kept"));
}

int fp_ticket_load(fp_ticket *ticket, const fp_caller *caller, const char *folder, fp_error *err)
{
    g_autofree char *path = g_build_filename(folder, FP_TICKET_FILE, NULL);
    g_autoptr(GString) text = fp_read_file(AT_FDCWD, path, LARGEST_TICKET);
    if (!text && errno == ENOENT)
        return fp_fail(err, FP_NOT_FOUND, "%.400s has no run on a cluster; it may be over", folder);
    g_autoptr(json_t) facts = text ? json_loads(text->str, 0, NULL) : NULL;
    /* Whatever it names is deleted in the end. */
    if (fp_number(facts, "format", 0) != FP_TICKET_FORMAT || !fp_text(facts, "server") ||
        !g_regex_match_simple("^forkpen-[0-9a-f]+\\z", fp_text_at(facts, "job"), 0, 0) ||
        !has_sound_counts(facts))
        return fp_fail(err, FP_CORRUPT, "%s is damaged, or from a newer forkpen", path);
    return fp_ticket_open(ticket, caller, g_steal_pointer(&facts), err);
}

int fp_ticket_save(const fp_ticket *ticket, const fp_run_folder *folder, fp_error *err)
{
    g_autofree char *text = fp_json_text(ticket->facts, JSON_COMPACT);
    return fp_run_folder_write(folder, FP_TICKET_FILE, text, err);
}

int fp_ticket_discard(const fp_ticket *ticket, const fp_run_folder *folder, fp_error *err)
{
    if (fp_depot_clear(&ticket->depot, err) < 0)
        return -1;
    unlinkat(folder->fd, FP_TICKET_FILE, 0);
    return 0;
}

void fp_ticket_clear(fp_ticket *ticket)
{
    json_decref(ticket->facts);
    g_clear_pointer(&ticket->bucket, fp_service_unref);
}
