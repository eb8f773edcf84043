#include "environments/install.h"

#include "assets/digest.h"
#include "base/archive.h"
#include "base/files.h"
#include "base/later.h"
#include "environments/output.h"
#include "live/command/run.h"
#include "net/options.h"
#include "net/secrets/vault.h"

enum {
    TIMEOUT_S = 30 * 60,
    LARGEST_LOCK = 4 << 20,
};

__asm__(".pushsection .rodata\ninstall_script: .incbin \"" FP_INSTALL_SCRIPT "\"\n.byte 0\n"
        ".popsection");
extern const char install_script[] __attribute__((visibility("hidden")));

bool fp_install_is_needed(const fp_requirements *requirements, fp_ecosystem ecosystem)
{
    return ecosystem == FP_PYTHON ? fp_requirements_need_python(requirements)
                                  : fp_requirements_need_node(requirements);
}

bool fp_install_fetches(const fp_requirements *requirements, fp_ecosystem ecosystem)
{
    return ecosystem == FP_PYTHON ? json_array_size(requirements->python) > 0
                                  : json_object_size(requirements->npm) > 0;
}

/* Without the project's own folders: a sandbox may have written what lies there. */
static char *search_path(const fp_settings *settings, char **environment)
{
    const char *path = g_environ_getenv(environment, "PATH"), *project = settings->project.path;
    g_auto(GStrv) folders = g_strsplit(path ? path : "/usr/local/bin:/usr/bin:/bin", ":", -1);
    GString *kept = g_string_new(NULL);
    for (char **folder = folders; *folder; folder++)
        if (**folder == '/' && !(project && fp_path_within(*folder, project)))
            g_string_append_printf(kept, "%s%s", kept->len ? ":" : "", *folder);
    return g_string_free(kept, FALSE);
}

/* What install.sh reads. */
typedef struct {
    const char *version;
    char *path, *list, *package_json;
} inputs;

static inputs inputs_of(const fp_install_job *job, fp_ecosystem ecosystem)
{
    const fp_requirements *wanted = job->requirements;
    const fp_settings *settings = job->settings;
    char *path = search_path(settings, settings->image.digest ? settings->environment
                                                              : settings->host_environment);
    return ecosystem == FP_PYTHON
               ? (inputs){ wanted->python_version->str, path, fp_requirements_txt(wanted) }
               : (inputs){ wanted->node_version->str, path, fp_requirements_package_lock(wanted),
                           fp_requirements_package_json(wanted) };
}

static void inputs_clear(inputs *given)
{
    g_free(given->path);
    g_free(given->list);
    g_free(given->package_json);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(inputs, inputs_clear)

fp_id fp_install_key(const fp_install_job *job, fp_ecosystem ecosystem)
{
    const fp_settings *settings = job->settings;
    const fp_index *index = &job->indexes[ecosystem];
    g_auto(inputs) given = inputs_of(job, ecosystem);
    /* An upgrade of the system moves this link, and takes the old interpreter away. */
    g_autofree char *system_python = g_file_read_link("/usr/bin/python3", NULL);
    const char *const parts[] = { fp_install_place(ecosystem),
                                  settings->owner.tenant,
                                  settings->image.digest,
                                  settings->home,
                                  system_python,
                                  index->url,
                                  index->secret,
                                  index->user,
                                  index->allows_scripts ? "scripts" : NULL,
                                  given.version,
                                  given.path,
                                  given.list,
                                  given.package_json };
    return fp_digest_of(parts, G_N_ELEMENTS(parts));
}

/* Only what the sandbox's policy denies holds here. What it allows is for the sandbox. */
static const fp_policy *denials_of(const fp_policy *policy, fp_error *err)
{
    json_t *denied = json_array();
    for (guint i = 0; i < policy->network.deny->len; i++)
        json_array_append_new(
            denied, json_string(g_array_index(policy->network.deny, fp_policy_entry, i).text));
    g_autoptr(json_t) document = json_pack("{s{so}}", "network", "deny", denied);
    g_autofree char *text = fp_json_text(document, 0);
    return fp_policy_parse(text, err);
}

static fp_limits limits_for(const fp_install_job *job)
{
    const fp_settings *settings = job->settings;
    const fp_limits *from = settings->owner.tenant ? &settings->limits : &settings->policy->limits;
    return (fp_limits){ .timeout_s = TIMEOUT_S,
                        .cpus = from->cpus,
                        .memory = from->memory,
                        .pids = from->pids,
                        .disk = from->disk };
}

static void share_image(const fp_settings *from, fp_settings *to)
{
    to->image.reference = g_strdup(from->image.reference);
    to->image.digest = g_strdup(from->image.digest);
    to->image.workdir = g_strdup(FP_EMPTY_WORKSPACE);
    g_free(to->home);
    to->home = g_strdup(from->home);
    to->environment = g_environ_setenv(to->environment, "HOME", to->home, TRUE);
}

static fp_settings *settings_for(const fp_install_job *job, fp_ecosystem ecosystem,
                                 const char *path, fp_error *err)
{
    const fp_settings *needing = job->settings;
    g_auto(GStrv) creator =
        g_environ_setenv(g_strdupv(needing->host_environment), "PATH", path, TRUE);
    g_autoptr(fp_settings) settings = fp_settings_new(creator);
    settings->owner.tenant = g_strdup(needing->owner.tenant);
    if (needing->image.digest)
        share_image(needing, settings);
    settings->on_trial = true; /* so that no call reaches it, or changes its network */
    settings->offline = needing->offline || !fp_install_fetches(job->requirements, ecosystem);
    settings->umask = 022;
    settings->read_only = g_new0(char *, 1);
    settings->hide = g_new0(char *, 1);
    settings->show = g_new0(char *, 1);
    settings->network.publish = g_new0(char *, 1);
    settings->network.secrets = g_strdupv((char *[]){ job->indexes[ecosystem].secret, NULL });
    settings->network.has_shared_secrets = true;
    settings->network.allow = fp_network_combine(job->indexes[ecosystem].rules, NULL, true);
    settings->limits = limits_for(job);
    return !(settings->policy = denials_of(needing->policy, err)) ||
                   fp_limits_complete(&settings->limits, err) < 0 ||
                   fp_network_complete(settings, needing->network.host_variables, err) < 0
               ? NULL
               : g_steal_pointer(&settings);
}

/* One argument may have 128 KiB, so the list goes as one for each line. */
static GStrv command_for(const char *task, const inputs *given)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_auto(GStrv) lines = g_strsplit(given->list ? given->list : "", "\n", -1);
    g_strv_builder_add_many(argv, "/bin/sh", "-c", install_script, "install", task, NULL);
    g_strv_builder_addv(argv, (const char **)lines);
    return g_strv_builder_end(argv);
}

static GStrv variables_for(const fp_install_job *job, fp_ecosystem ecosystem,
                           const fp_settings *settings, const inputs *given)
{
    const fp_index *index = &job->indexes[ecosystem];
    fp_placeholder password = fp_placeholder_of(index->secret ? index->secret : "");
    g_autofree char *user = index->user ? g_uri_escape_string(index->user, NULL, FALSE) : NULL;
    const char *const added[][2] = { { "WANTED", given->version },
                                     { "PACKAGE_JSON", given->package_json },
                                     { "PLACE", fp_install_place(ecosystem) },
                                     { "INDEX", index->url },
                                     { "INDEX_USER", user },
                                     { "INDEX_SECRET", index->secret ? password.text : NULL },
                                     { "SCRIPTS", index->allows_scripts ? "1" : NULL } };
    GStrv variables = g_strdupv(settings->environment);
    for (size_t i = 0; i < G_N_ELEMENTS(added); i++)
        variables = g_environ_setenv(variables, added[i][0], added[i][1] ? added[i][1] : "", TRUE);
    return variables;
}

static int judge(const fp_outcome *outcome, fp_install_output *output, fp_error *err)
{
    if (output->has_failed) {
        *err = output->failure;
        return -1;
    }
    if (outcome->exit_code == 0)
        return 0;
    g_autofree char *words = fp_install_output_last_words(output);
    const char *message = outcome->message;
    return fp_fail(err, FP_UNAVAILABLE, "the install failed%s%.150s%s: %s", message ? " (" : "",
                   message ? message : "", message ? ")" : "", words);
}

/* Returns a descriptor of what the task wrote to its stdout, or -1. */
static int run_task(const fp_install_job *job, fp_ecosystem ecosystem, const char *task,
                    int64_t most_bytes, fp_error *err)
{
    g_auto(inputs) given = inputs_of(job, ecosystem);
    g_autoptr(fp_settings) settings = settings_for(job, ecosystem, given.path, err);
    g_autoptr(fp_install_output) output =
        settings ? fp_install_output_new(job->onlooker, most_bytes, err) : NULL;
    if (!output)
        return -1;
    g_auto(fp_program) program = { .argv = command_for(task, &given),
                                   .environment = variables_for(job, ecosystem, settings, &given),
                                   .folder = g_strdup("/tmp"),
                                   .umask = settings->umask,
                                   .limits = settings->limits };
    fp_run_request request = { .sandbox = { .settings = settings, .replaces_one = true },
                               .shown_command = task,
                               .command = { program, &output->attachment } };
    g_auto(fp_run_result) result = { 0 };
    int status = fp_sandbox_run(&request, &result, err);
    fp_later_hand_off(); /* its layer holds a second copy of all that was installed */
    if (status < 0 || judge(&result.outcome, output, err) < 0)
        return -1;
    lseek(output->product, 0, SEEK_SET);
    return fp_take_fd(&output->product);
}

int fp_install(const fp_install_job *job, fp_ecosystem ecosystem, int dir, fp_error *err)
{
    const char *task = ecosystem == FP_PYTHON ? "install_python" : "install_npm";
    /* It is written outside the installer's sandbox, where holes and links take their full size. */
    int64_t disk = limits_for(job).disk;
    int64_t most_bytes = disk > 0 ? MIN(disk, job->most_bytes) : job->most_bytes;
    fp_autoclose int tar = run_task(job, ecosystem, task, most_bytes, err);
    return tar < 0 ? -1 : fp_archive_unpack(tar, dir, (fp_archive_limits){ most_bytes }, err);
}

GString *fp_install_resolve(const fp_install_job *job, fp_ecosystem ecosystem, fp_error *err)
{
    const char *task = ecosystem == FP_PYTHON ? "resolve_python" : "resolve_npm";
    fp_autoclose int file = run_task(job, ecosystem, task, LARGEST_LOCK, err);
    GString *text = file < 0 ? NULL : fp_read_all(file, LARGEST_LOCK);
    if (file >= 0 && !text)
        fp_error_set_errno(err, "read what the installer resolved");
    return text;
}
