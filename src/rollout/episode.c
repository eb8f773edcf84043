#include "rollout/episode.h"

#include "base/archive.h"
#include "base/files.h"
#include "base/scratch.h"
#include "rollout/tasks/task.h"
#include "sandbox/belongings.h"

#define EPISODE "episode.json"
#define TESTS "tests"

enum {
    FORMAT = 1
};

int fp_episode_store(const fp_id *sandbox, json_t *task, fp_error *err)
{
    g_autoptr(json_t) episode = json_pack("{si sO}", "format", FORMAT, "task", task);
    g_autofree char *text = fp_json_text(episode, JSON_COMPACT);
    return fp_belongings_write(sandbox, EPISODE, text) < 0 ? fp_fail_errno(err, "store the episode")
                                                           : 0;
}

json_t *fp_episode_recall(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(GString) text = fp_belongings_read(sandbox, EPISODE, 8 * (size_t)FP_LARGEST_TASK);
    if (!text && errno != ENOENT) {
        fp_error_set_errno(err, "read the episode");
        return NULL;
    }
    g_autoptr(json_t) episode = text ? json_loads(text->str, 0, NULL) : NULL;
    if (fp_number(episode, "format", 0) == FORMAT)
        return json_incref(json_object_get(episode, "task"));
    fp_error_set(err, FP_NOT_FOUND,
                 "that sandbox has no episode; episode_start makes one that has");
    return NULL;
}

int fp_episode_pack_tests(const json_t *task, int archive, fp_error *err)
{
    fp_autoclose int folder = open(fp_text(task, "folder"), O_PATH | O_DIRECTORY | O_CLOEXEC);
    fp_autoclose int tests =
        folder < 0 ? -1 : fp_open_beneath(folder, TESTS, O_RDONLY | O_DIRECTORY, 0);
    if (tests < 0)
        return fp_fail_errno(err, "read the tests in %s", fp_text(task, "folder"));
    g_autoptr(fp_packer) packer = fp_packer_new(archive, FP_TAR_ZST, err);
    if (!packer || fp_packer_add_tree(packer, tests, &(fp_pack_options){ TESTS }, err) < 0)
        return -1;
    return fp_packer_finish(packer, err);
}

int fp_episode_unpack_tests(const fp_id *sandbox, json_t *task, int archive, fp_error *err)
{
    fp_autoclose int folder = fp_belongings_open(sandbox, true);
    g_autofree char *path = folder < 0 ? NULL : realpath(fp_name_of_fd(folder).text, NULL);
    if (!path)
        return fp_fail_errno(err, "store the episode's tests");
    json_object_update_new(task,
                           json_pack("{so sb}", "folder", fp_json_bytes(path), "has_moved", true));
    return fp_archive_unpack(archive, folder, (fp_archive_limits){ 0 }, err);
}
