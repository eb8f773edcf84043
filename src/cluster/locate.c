#include "cluster/locate.h"

#include "base/clock.h"
#include "cluster/directory.h"
#include "cluster/moves.h"
#include "cluster/peers.h"
#include "cluster/publish.h"
#include "cluster/shared.h"
#include "cluster/snapshots.h"
#include "core/scope.h"
#include "database/db.h"

enum {
    MOST_REMEMBERED = 1 << 16,
    LONGEST_KEY = 200,
    ASK_S = 5,
    RESTART_S = 3, /* how long a call waits for a member that does not answer, */
    MOVE_S = 45,   /* and for one that is draining */
    PAUSE_US = 100000,
};

static GMutex lock;
static GHashTable *lives; /* of the members that last had them, by subject. Only a hint */

static void remember(fp_subject subject, const char *life)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!lives)
        lives = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (g_hash_table_size(lives) >= MOST_REMEMBERED)
        g_hash_table_remove_all(lives);
    g_hash_table_replace(lives, g_strdup(subject.key), g_strdup(life));
}

static json_t *recall(fp_subject subject)
{
    fp_error ignored;
    json_t *member = NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    fp_peer_with_life(lives ? g_hash_table_lookup(lives, subject.key) : NULL, &member, &ignored);
    return member;
}

bool fp_subject_is_here(fp_subject subject)
{
    fp_id id;
    fp_error ignored;
    if (g_str_equal(subject.kind, "job_id"))
        return fp_db_run("SELECT 1 FROM jobs WHERE id = ?", subject.key, &ignored) > 0;
    if (g_str_equal(subject.kind, "approval_id"))
        return fp_db_run("SELECT 1 FROM approvals WHERE id = ?", subject.key, &ignored) > 0;
    if (g_str_equal(subject.kind, "task_id"))
        return fp_db_run("SELECT 1 FROM tasks WHERE id = ?", subject.key, &ignored) > 0;
    g_autoptr(fp_settings) before = fp_sandbox_settings(subject.key, &id, &ignored);
    if (!before)
        return false;
    /* It may be half way in or out. */
    G_GNUC_UNUSED g_autoptr(fp_entry_lock) settled = fp_entry_lock_take(id.text);
    fp_publish_inherited(&id);
    g_autoptr(fp_settings) after = fp_sandbox_settings(subject.key, &id, &ignored);
    return after;
}

/* True if it has that, false if it may be on its way in or out, or else NULL. */
static json_t *ask_whether_it_has(const json_t *member, void *question)
{
    fp_peer_answer answer = fp_peer_ask(member, &(fp_peer_message){ "has", question, -1, ASK_S });
    g_autoptr(json_t) value = answer.value;
    return value ? json_true() : answer.is_in_motion ? json_false() : NULL;
}

/* Jobs, approvals and tasks are many and brief, so the bucket does not hear of them. */
static fp_finding ask_around(fp_search *search, bool *may_be_moving, fp_error *err)
{
    *may_be_moving = fp_moves_are_arriving();
    g_autoptr(json_t) others = fp_peers(false, err);
    g_autoptr(json_t) question = json_pack("{ss so}", "kind", search->subject.kind, "key",
                                           fp_json_bytes(search->subject.key));
    g_autoptr(json_t) answers = fp_peers_each(others, ask_whether_it_has, question);
    for (size_t i = 0; i < json_array_size(answers); i++) {
        const json_t *member = json_array_get(others, i);
        *may_be_moving |= json_is_false(json_array_get(answers, i));
        if (!json_is_true(json_array_get(answers, i)))
            continue;
        remember(search->subject, fp_text_in(member, "life"));
        int is_taken = search->attempt(member, search->context, err);
        *may_be_moving = !is_taken;
        return is_taken > 0 ? FP_FOUND_THERE : FP_FOUND_FAILED;
    }
    g_autoptr(json_t) afterwards = others ? fp_peers(false, err) : NULL;
    *may_be_moving = afterwards && !fp_subject_is_here(search->subject) &&
                     (*may_be_moving || !json_equal(others, afterwards));
    return afterwards ? FP_FOUND_HERE : FP_FOUND_FAILED;
}

/* A task and its request for permission move with their sandbox. A job does not. */
static fp_finding find_brief_one(fp_search *search, fp_error *err)
{
    for (gint64 began = g_get_monotonic_time();; g_usleep(PAUSE_US)) {
        bool may_be_moving;
        fp_finding found = ask_around(search, &may_be_moving, err);
        if (!may_be_moving || g_str_equal(search->subject.kind, "job_id"))
            return found;
        if (g_get_monotonic_time() >= fp_deadline(began, MOVE_S))
            return fp_fail(err, FP_UNAVAILABLE, "it may be moving to another pod; try again");
    }
}

static void mention_snapshot(const fp_search *search, fp_error *err)
{
    fp_error ignored;
    const char *id = fp_text_in(search->entry.value, "id");
    if (!search->caller)
        return;
    fp_shared_pull(&ignored);
    g_autoptr(json_t) last = fp_snapshot_saved(id, NULL);
    g_autofree char *cause = g_strdup(err->message);
    if (last)
        fp_error_set(err, err->code, "%s; its last snapshot is %s@%s", cause, id,
                     fp_text_in(last, "name"));
    else
        fp_error_set(err, err->code, "%s; it has no snapshot", cause);
}

static int find_reachable(fp_search *search, fp_error *err)
{
    int found = fp_entry_find(search->subject.key, &search->entry, err);
    if (found <= 0 || !search->caller)
        return found;
    g_autoptr(fp_settings) settings = fp_entry_settings(&search->entry, err);
    return settings ? fp_caller_reaches(search->caller, settings) : -1;
}

/* Sets `*patience_s` if it is worth trying again. */
static fp_finding try_owner(fp_search *search, const json_t *owner, double *patience_s,
                            fp_error *err)
{
    remember(search->subject, fp_text_in(owner, "life"));
    int is_taken = search->attempt(owner, search->context, err);
    *patience_s = is_taken ? 0 : err->code == FP_UNAVAILABLE ? RESTART_S : MOVE_S;
    return is_taken > 0 ? FP_FOUND_THERE : FP_FOUND_FAILED;
}

/* Its entry may be older than the news that its member has left, or it has just been removed. */
static fp_finding confirm_loss(fp_search *search, double *patience_s, fp_error *err)
{
    fp_id id;
    g_auto(fp_document) again = { 0 };
    const json_t *entry = search->entry.value;
    fp_id_parse(fp_text_in(entry, "id"), &id);
    if (fp_publish(&id, err) < 0 || fp_entry_find(id.text, &again, err) < 0)
        return FP_FOUND_FAILED;
    *patience_s = json_equal(again.value, entry) ? 0 : MOVE_S;
    fp_error_set(err, FP_NOT_FOUND, "the sandbox %s was lost when %s crashed",
                 search->caller ? fp_text_in(entry, "name") : id.text, fp_text_in(entry, "member"));
    return FP_FOUND_LOST;
}

/* One that cannot be loaded is as good as lost, and so can be removed. */
static bool is_stranded(fp_search *search, const fp_error *why)
{
    fp_error ignored;
    return why->code != FP_UNAVAILABLE &&
           fp_entry_find(search->subject.key, &search->entry, &ignored) > 0 &&
           !fp_text_in(search->entry.value, "life");
}

static fp_finding consult_directory(fp_search *search, double *patience_s, fp_error *err)
{
    g_autoptr(json_t) owner = NULL;
    int found = find_reachable(search, err);
    if (found <= 0)
        return found < 0 ? FP_FOUND_FAILED : FP_FOUND_HERE;
    const json_t *entry = search->entry.value;
    /* A member that has just joined or left may be news here. */
    if (!fp_entry_is_mine(&search->entry) &&
        (fp_shared_pull(err) < 0 || fp_peer_with_life(fp_text_in(entry, "life"), &owner, err) < 0))
        return FP_FOUND_FAILED;
    if (owner)
        return try_owner(search, owner, patience_s, err);
    bool is_moving = fp_text_in(entry, "archive");
    if (is_moving && fp_moves_adopt(fp_text_in(entry, "id"), err) < 0)
        return is_stranded(search, err) ? FP_FOUND_LOST : FP_FOUND_FAILED;
    if (fp_subject_is_here(search->subject))
        return FP_FOUND_HERE;
    if (!is_moving)
        return confirm_loss(search, patience_s, err);
    *patience_s = MOVE_S;
    return fp_fail(err, FP_UNAVAILABLE, "the sandbox is moving to another pod; try again");
}

static fp_finding find_sandbox(fp_search *search, fp_error *err)
{
    for (gint64 began = g_get_monotonic_time();; g_usleep(PAUSE_US)) {
        double patience_s = 0;
        fp_finding found = consult_directory(search, &patience_s, err);
        if (patience_s > 0 && g_get_monotonic_time() < fp_deadline(began, patience_s))
            continue;
        if (patience_s > 0) {
            err->code = FP_UNAVAILABLE;
            fp_error_prefix(err, "the sandbox is out of reach, and may be lost");
        }
        if (patience_s > 0 || found == FP_FOUND_LOST)
            mention_snapshot(search, err);
        return found;
    }
}

fp_finding fp_locate(fp_search *search, fp_error *err)
{
    if (strlen(search->subject.key) > LONGEST_KEY || fp_subject_is_here(search->subject))
        return FP_FOUND_HERE;
    g_autoptr(json_t) likely = recall(search->subject);
    int is_taken = likely ? search->attempt(likely, search->context, err) : 0;
    if (is_taken)
        return is_taken > 0 ? FP_FOUND_THERE : FP_FOUND_FAILED;
    return g_str_equal(search->subject.kind, "sandbox") ? find_sandbox(search, err)
                                                        : find_brief_one(search, err);
}
