#include "rollout/cluster/parcels.h"

#include "assets/kit.h"
#include "base/scratch.h"
#include "core/dispatch.h"
#include "core/scope.h"
#include "images/reference.h"
#include "images/store.h"
#include "rollout/backstage.h"
#include "rollout/cluster/job.h"
#include "storage/workspace.h"

typedef struct {
    const fp_depot *depot;
    const fp_rollout *rollout;
    json_t *args, *parcels;
} sending;

/* Takes over `file`, which is -1 after a failure. The argument of that name then means the copy. */
static int post(const sending *self, const char *name, int file, bool is_tree, fp_error *err)
{
    fp_autoclose int content = file;
    json_object_set_new(self->parcels, name, json_boolean(is_tree));
    if (json_object_get(self->args, name))
        json_object_set_new(self->args, name, json_sprintf(FP_POD_FOLDER "/%s", name));
    return content < 0 ? -1 : fp_depot_put(self->depot, name, content, err);
}

static int open_input(const char *path, int flags, fp_error *err)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | flags);
    return fd < 0 ? fp_fail_errno(err, "read %s", path) : fd;
}

static int add_folder(fp_packer *packer, const char *path, const char *prefix, fp_error *err)
{
    fp_autoclose int folder = open_input(path, O_DIRECTORY, err);
    return folder < 0 ? -1 : fp_packer_add_tree(packer, folder, &(fp_pack_options){ prefix }, err);
}

/* The folder, or else those of the tasks under their own names. */
static int pack(const char *folder, const GPtrArray *tasks, fp_error *err)
{
    fp_autoclose int archive = fp_scratch_file(err);
    g_autoptr(fp_packer) packer = archive < 0 ? NULL : fp_packer_new(archive, FP_TAR_ZST, err);
    int status = !packer ? -1 : folder ? add_folder(packer, folder, NULL, err) : 0;
    for (guint i = 0; status == 0 && tasks && i < tasks->len; i++) {
        const fp_task_entry *task = tasks->pdata[i];
        g_autofree char *name = g_path_get_basename(task->folder);
        status = add_folder(packer, task->folder, name, err);
    }
    return status < 0 || fp_packer_finish(packer, err) < 0 ? -1 : fp_take_fd(&archive);
}

static int send_path(const sending *self, const char *name, const char *path, fp_error *err)
{
    bool is_tree = g_file_test(path, G_FILE_TEST_IS_DIR);
    return post(self, name, is_tree ? pack(path, NULL, err) : open_input(path, 0, err), is_tree,
                err);
}

static int send_tasks(const sending *self, fp_error *err)
{
    const char *path = fp_text(self->args, "tasks");
    return g_file_test(path, G_FILE_TEST_IS_DIR)
               ? post(self, "tasks", pack(NULL, self->rollout->tasks->entries, err), true, err)
               : send_path(self, "tasks", path, err);
}

/* A pod has no default policy, and must not be laxer for that. */
static int send_policy(const sending *self, fp_error *err)
{
    const char *given = fp_text(self->args, "policy");
    g_autofree char *path =
        given ? g_strdup(given) : fp_operator_policy_file(self->rollout->caller);
    if (!path)
        return 0;
    json_object_set_new(self->args, "policy", json_null());
    return send_path(self, "policy", path, err);
}

/* As a sandbox would get it: without secrets, and without tasks that lie in its folder. */
static int send_skill(const sending *self, const fp_policy *policy, fp_error *err)
{
    const char *path = fp_text(self->args, "skill");
    if (!path)
        return 0;
    g_autoptr(json_t) patterns = json_array();
    g_autoptr(json_t) forbidden = fp_json_strings(policy->paths.hide);
    json_array_extend(patterns, json_object_get(self->rollout->plan.arena->options, "hide"));
    json_array_extend(patterns, forbidden);
    g_auto(GStrv) hide = fp_json_strv(patterns);
    fp_discretion discretion = { hide, fp_text(self->args, "project"),
                                 g_environ_getenv(self->rollout->caller->environment, "HOME") };
    g_autoptr(fp_kit) kit = fp_kit_load(path, &discretion, err);
    g_autofree char *folder = kit ? fp_skill_slug(kit->skill->name) : NULL;
    fp_autoclose int archive = kit ? fp_scratch_file(err) : -1;
    if (archive < 0 || fp_bundle_pack(kit->files, folder, FP_TAR_ZST, archive, err) < 0 ||
        post(self, "skill", fp_take_fd(&archive), true, err) < 0)
        return -1;
    return json_object_set_new(self->args, "skill",
                               json_sprintf(FP_POD_FOLDER "/skill/%s", folder));
}

/* A frozen sandbox's copy has none of what the project hides. */
static int freeze_project(const sending *self, fp_id *sandbox, fp_error *err)
{
    const fp_arena *arena = self->rollout->plan.arena;
    g_autoptr(json_t) args = json_pack(
        "{sO sO* sO* sO* sb so}", "project", json_object_get(arena->options, "project"), "hide",
        json_object_get(arena->options, "hide"), "show", json_object_get(arena->options, "show"),
        "policy", json_object_get(arena->options, "policy"), "frozen", true, "labels",
        fp_scratch_labels());
    g_autoptr(json_t) envelope = fp_dispatch(&arena->caller, "sandbox_create", args);
    return fp_id_parse(fp_text_at(envelope, "result.id"), sandbox)
               ? 0
               : fp_fail(err, fp_code_named(fp_text_at(envelope, "error.code")), "%s",
                         fp_text_at(envelope, "error.message"));
}

static int send_project(const sending *self, fp_error *err)
{
    fp_autoremove fp_id sandbox = { 0 };
    const char *given = fp_text(self->args, "project");
    if (!given)
        return 0;
    g_autoptr(fp_sandbox) held =
        freeze_project(self, &sandbox, err) < 0 ? NULL : fp_sandbox_hold(sandbox.text, err);
    int archive = held ? fp_workspace_pack(held, err) : -1;
    if (archive < 0)
        return -1;
    /* The argument may name a folder inside the project. */
    g_autofree char *inner =
        g_strconcat(FP_POD_FOLDER "/project", given + strlen(held->settings->project.path), NULL);
    g_clear_pointer(&held, fp_sandbox_free);
    return post(self, "project", archive, true, err) < 0
               ? -1
               : json_object_set_new(self->args, "project", fp_json_bytes(inner));
}

static int send_image(const sending *self, fp_error *err)
{
    fp_error absent;
    const char *given = fp_text(self->args, "image");
    g_auto(fp_image_reference) reference = { 0 };
    if (!given || fp_image_reference_parse(given, &reference, err) < 0)
        return given ? -1 : 0;
    if (reference.kind == FP_IMAGE_AT_PATH) {
        g_autofree char *path = fp_caller_real_path(self->rollout->caller, reference.name, err);
        return path ? send_path(self, "image", path, err) : -1;
    }
    g_autoptr(fp_image) image = fp_image_hold_named(reference.name, "", &absent);
    if (reference.kind == FP_IMAGE_BY_DIGEST || (image && !image->source))
        return fp_fail(err, FP_UNSUPPORTED,
                       "the image %.300s is known only on this machine; name one in a registry or "
                       "an archive, or use a Harbor task, whose Dockerfile each pod builds",
                       given);
    return 0;
}

static int send_finished(const sending *self, fp_error *err)
{
    fp_autoclose int notes = fp_scratch_file(err);
    return notes < 0 ||
                   fp_take_records(self->rollout->folder->path, fp_note_finished, &notes, err) < 0
               ? -1
               : post(self, FP_FINISHED, fp_take_fd(&notes), false, err);
}

json_t *fp_parcels_send(const fp_depot *depot, const fp_rollout *rollout, const fp_policy *policy,
                        json_t *args, fp_error *err)
{
    g_autoptr(json_t) parcels = json_object();
    sending self = { depot, rollout, args, parcels };
    bool failed = send_image(&self, err) < 0 || send_skill(&self, policy, err) < 0 ||
                  send_project(&self, err) < 0 || send_policy(&self, err) < 0 ||
                  send_tasks(&self, err) < 0 || send_finished(&self, err) < 0;
    return failed ? NULL : g_steal_pointer(&parcels);
}

static int receive_file(const fp_depot *depot, const char *name, const char *path, fp_error *err)
{
    fp_autoclose int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file < 0 ? fp_fail_errno(err, "create %s", path) : fp_depot_get(depot, name, file, err);
}

static int receive_tree(const fp_depot *depot, const char *name, const char *path, fp_error *err)
{
    fp_autoclose int archive = fp_scratch_file(err);
    if (archive < 0 || fp_depot_get(depot, name, archive, err) < 0)
        return -1;
    fp_autoclose int folder = mkdir(path, 0755) < 0 ? -1 : open_input(path, O_DIRECTORY, err);
    return folder < 0 ? fp_fail_errno(err, "create %s", path)
                      : fp_archive_unpack(archive, folder, (fp_archive_limits){ 0 }, err);
}

int fp_parcels_receive(const fp_depot *depot, json_t *parcels, fp_error *err)
{
    const char *name;
    json_t *is_tree;
    json_object_foreach (parcels, name, is_tree) {
        g_autofree char *path = g_build_filename(FP_POD_FOLDER, name, NULL);
        if ((json_is_true(is_tree) ? receive_tree : receive_file)(depot, name, path, err) < 0)
            return fp_fail_prefix(err, "cannot fetch the run's %s", name);
    }
    return 0;
}
