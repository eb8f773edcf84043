#include "sandbox/sandbox.h"

#include <sys/eventfd.h>

#include "base/files.h"
#include "base/state.h"
#include "base/text.h"
#include "sandbox/flush.h"
#include "sandbox/names.h"
#include "sandbox/records.h"
#include "sandbox/running.h"
#include "store/db.h"

typedef struct {
    const fp_sandbox *sandbox;
    int cancel; /* open while the sandbox is running and unsaved */
} hold;

static GMutex lock;
static GCond released;
static GQueue holds; /* newest first */
static bool closing;

static hold *hold_on(const char *name_or_id)
{
    for (GList *link = holds.head; link; link = link->next) {
        const fp_sandbox *sandbox = ((hold *)link->data)->sandbox;
        if (g_str_equal(sandbox->name, name_or_id) || g_str_equal(sandbox->id.text, name_or_id))
            return link->data;
    }
    return NULL;
}

static bool is_running(const hold *entry)
{
    return entry && entry->sandbox->exit_code < 0;
}

static fp_sandbox *take_hold(fp_sandbox *sandbox, int cancel)
{
    sandbox->held = true;
    g_queue_push_head(&holds, g_memdup2(&(hold){ sandbox, cancel }, sizeof(hold)));
    return sandbox;
}

void fp_sandbox_free(fp_sandbox *sandbox)
{
    if (sandbox->held) {
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
        g_autofree hold *entry = hold_on(sandbox->id.text);
        g_queue_remove(&holds, entry);
        fp_close(&entry->cancel);
        g_cond_broadcast(&released);
    }
    g_free(sandbox->name);
    fp_project_clear(&sandbox->project);
    json_decref(sandbox->options);
    g_array_unref(sandbox->layers);
    g_free(sandbox->command);
    g_free(sandbox);
}

static fp_sandbox *copy_of(const fp_sandbox *original)
{
    fp_sandbox *copy = g_memdup2(original, sizeof *original);
    copy->name = g_strdup(original->name);
    copy->project =
        (fp_project){ g_strdup(original->project.path), g_strdup(original->project.git_dir) };
    copy->options = json_deep_copy(original->options);
    copy->layers = g_array_new(FALSE, FALSE, sizeof(fp_id));
    copy->command = g_strdup(original->command);
    copy->held = false;
    return copy;
}

static fp_sandbox *load(const char *name_or_id, fp_error *err)
{
    fp_sandbox *sandbox = NULL;
    if (fp_records_find(name_or_id, &sandbox, err) != 0)
        return sandbox;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    fp_records_names(names, err);
    g_ptr_array_add(names, NULL);
    const char *nearest = fp_nearest(name_or_id, (const char *const *)names->pdata);
    if (nearest)
        fp_error_set(err, FP_NOT_FOUND, "no sandbox is named '%.80s'; did you mean '%s'?",
                     name_or_id, nearest);
    else
        fp_error_set(err, FP_NOT_FOUND, "no sandbox is named '%.80s'; `forkpen ls` lists them",
                     name_or_id);
    return NULL;
}

fp_sandbox *fp_sandbox_find(const char *name_or_id, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const hold *entry = hold_on(name_or_id);
    return is_running(entry) ? copy_of(entry->sandbox) : load(name_or_id, err);
}

fp_sandbox *fp_sandbox_hold(const char *name_or_id, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (const hold *entry; (entry = hold_on(name_or_id)); g_cond_wait(&released, &lock)) {
        if (is_running(entry)) {
            fp_error_set(err, FP_CONFLICT, "%s is still running; wait for its command to end",
                         entry->sandbox->name);
            return NULL;
        }
    }
    fp_sandbox *sandbox = load(name_or_id, err);
    return sandbox ? take_hold(sandbox, -1) : NULL;
}

GPtrArray *fp_sandbox_list(const char *project_path, size_t offset, size_t limit, fp_error *err)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)fp_sandbox_free);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GList *link = holds.head; link && found->len < limit; link = link->next) {
        const hold *entry = link->data;
        if (!is_running(entry) ||
            (project_path && g_strcmp0(project_path, entry->sandbox->project.path) != 0))
            continue;
        if (offset > 0)
            offset--;
        else
            g_ptr_array_add(found, copy_of(entry->sandbox));
    }
    return fp_records_list(project_path, offset, limit - found->len, found, err) < 0
               ? NULL
               : g_steal_pointer(&found);
}

fp_stack fp_sandbox_stack(const fp_sandbox *sandbox)
{
    return (fp_stack){ .roots = { sandbox->project.path, sandbox->project.git_dir },
                       .layers = (const fp_id *)sandbox->layers->data,
                       .layer_count = sandbox->layers->len };
}

static void release_layers(const GArray *layers)
{
    for (guint i = 0; i < layers->len; i++)
        fp_records_release_layer(g_array_index(layers, fp_id, i).text);
}

int fp_sandbox_set_layers(fp_sandbox *sandbox, const fp_id *layers, size_t count, fp_error *err)
{
    g_autoptr(GArray) other =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(fp_id)), layers, (guint)count);
    fp_sandbox changed = *sandbox;
    changed.layers = other;
    /* The old layers may go only once a power cut cannot bring back the row that names them. */
    if (fp_records_save(&changed, err) < 0 || fp_db_sync(err) < 0)
        return -1;
    other = sandbox->layers;
    sandbox->layers = changed.layers;
    release_layers(other);
    return 0;
}

int fp_sandbox_remove(const char *name_or_id, fp_id *id, fp_error *err)
{
    bool was_running = false;
    g_mutex_lock(&lock);
    for (const hold *entry; (entry = hold_on(name_or_id)); g_cond_wait(&released, &lock)) {
        if (is_running(entry)) {
            was_running = true;
            *id = entry->sandbox->id;
            eventfd_write(entry->cancel, 1);
        }
    }
    g_autoptr(fp_sandbox) sandbox = load(name_or_id, err);
    if (sandbox)
        take_hold(sandbox, -1);
    g_mutex_unlock(&lock);
    if (!sandbox)
        return was_running && err->code == FP_NOT_FOUND ? 0 : -1;
    *id = sandbox->id;
    if (fp_records_delete(sandbox, err) < 0)
        return -1;
    release_layers(sandbox->layers);
    return 0;
}

void fp_sandbox_sweep_layers(void)
{
    g_autoptr(DIR) layers = fp_open_listing(fp_state.layers_fd, "");
    fp_id id;
    /* One that stays may have been left unsynced by a server that was killed. */
    for (const struct dirent *entry; layers && (entry = fp_next_entry(layers));)
        if (fp_id_parse(entry->d_name, &id) && !fp_records_release_layer(id.text))
            fp_flush_add(&id);
}

static char *choose_name(const char *wanted, fp_error *err)
{
    for (unsigned attempt = 0;; attempt++) {
        g_autofree char *name = wanted ? g_strdup(wanted) : fp_name_invent(attempt);
        int taken = hold_on(name) ? 1 : fp_records_find(name, NULL, err);
        if (taken == 0)
            return g_steal_pointer(&name);
        if (taken > 0 && wanted)
            fp_error_set(err, FP_ALREADY_EXISTS,
                         "a sandbox is already named '%s'; choose another name or `forkpen rm %s`",
                         name, name);
        if (taken < 0 || wanted)
            return NULL;
    }
}

static char *quote_command(char **argv)
{
    GString *line = g_string_new(NULL);
    for (char **word = argv; *word; word++) {
        bool plain =
            **word && !(*word)[strspn(*word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_")];
        g_autofree char *quoted = plain ? NULL : g_shell_quote(*word);
        g_string_append(g_string_append(line, word == argv ? "" : " "), plain ? *word : quoted);
    }
    return g_string_free(line, FALSE);
}

fp_sandbox *fp_running_begin(const char *name, const fp_project *project, json_t *options,
                             char **argv, int *cancel, fp_error *err)
{
    if (name && fp_name_check(name, err) < 0)
        return NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (closing) {
        fp_error_set(err, FP_UNAVAILABLE, "the server is stopping; try again");
        return NULL;
    }
    g_autofree char *chosen = choose_name(name, err);
    if (!chosen)
        return NULL;
    if ((*cancel = eventfd(0, EFD_CLOEXEC)) < 0) {
        fp_error_set_errno(err, "create an eventfd");
        return NULL;
    }
    fp_sandbox *sandbox = g_new(fp_sandbox, 1);
    *sandbox = (fp_sandbox){ .id = fp_id_new(),
                             .name = g_steal_pointer(&chosen),
                             .project = { g_strdup(project->path), g_strdup(project->git_dir) },
                             .options = json_incref(options),
                             .layers = g_array_new(FALSE, FALSE, sizeof(fp_id)),
                             .created_us = g_get_real_time(),
                             .command = quote_command(argv),
                             .exit_code = -1 };
    return take_hold(sandbox, *cancel);
}

int fp_running_save(fp_sandbox *sandbox, const fp_id *layer, int exit_code, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    sandbox->exit_code = exit_code;
    g_array_append_val(sandbox->layers, *layer);
    fp_flush_add(layer);
    return fp_records_save(sandbox, err);
}

void fp_running_cancel_all(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    closing = true;
    for (GList *link = holds.head; link; link = link->next)
        if (is_running(link->data))
            eventfd_write(((hold *)link->data)->cancel, 1);
}
