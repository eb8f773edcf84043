/* What each instruction does. */
#include <string.h>

#include "base/text.h"
#include "dockerfile/builder.h"
#include "dockerfile/copy.h"
#include "dockerfile/expand.h"
#include "images/origin.h"

enum {
    MOST_VARIABLES = 4096,
    MOST_VARIABLE_BYTES = 1 << 20,
};

/* As in BuildKit, the later of an ARG and an ENV of one name wins: an ENV ends the ARG. */
static char *expand_as(fp_builder *builder, const char *text, bool is_document, fp_error *err)
{
    fp_expansion rules = { builder->index.arguments, is_document ? '\\' : builder->escape,
                           is_document, builder->index.environment, builder->expanded };
    char *value = fp_dockerfile_expand(&rules, text, err);
    builder->expanded += value ? strlen(value) : 0;
    return value;
}

static char *expand(fp_builder *builder, const char *text, fp_error *err)
{
    return expand_as(builder, text, false, err);
}

/* Sets it among `*variables`, which are the builder's arguments or its environment. */
static int assign(fp_builder *builder, fp_variables *variables, const char *name, const char *value,
                  fp_error *err)
{
    const fp_variables *arguments = &builder->index.arguments,
                       *environment = &builder->index.environment;
    fp_variables_set(variables, name, value);
    return arguments->count + environment->count <= MOST_VARIABLES &&
                   arguments->bytes + environment->bytes <= MOST_VARIABLE_BYTES
               ? 0
               : fp_fail(err, FP_TOO_LARGE, "there may be %d variables, of %dMiB together",
                         MOST_VARIABLES, MOST_VARIABLE_BYTES >> 20);
}

/* All at once, so that none sees what an earlier one of the same instruction sets. */
static GStrv expand_words(fp_builder *builder, const char *text, fp_error *err)
{
    g_auto(GStrv) words = fp_dockerfile_split(text, builder->escape);
    for (char **word = words; *word; word++) {
        char *value = expand(builder, *word, err);
        if (!value)
            return NULL;
        g_free(*word);
        *word = value;
    }
    return g_steal_pointer(&words);
}

/* Gives NULL if it is left out. */
static int read_flag(fp_builder *builder, const fp_instruction *instruction, const char *prefix,
                     char **value, fp_error *err)
{
    for (char **flag = instruction->flags; *flag; flag++)
        if (g_str_has_prefix(*flag, prefix))
            return (*value = expand(builder, *flag + strlen(prefix), err)) ? 0 : -1;
    return 0;
}

static int start_from(fp_builder *builder, const char *name, fp_error *err)
{
    g_auto(fp_image_reference) reference = { 0 };
    if (g_str_equal(name, "scratch")) {
        builder->config = fp_image_config_read(NULL);
        builder->layers = fp_image_layers_new();
        return 0;
    }
    if (fp_image_reference_parse(name, &reference, err) < 0)
        return -1;
    /* A Dockerfile reads no file of the host but those of its context. */
    if (reference.kind == FP_IMAGE_AT_PATH)
        return fp_fail(err, FP_DENIED, "FROM takes no path; name it with `image pull --name`");
    g_autoptr(fp_image) base = fp_image_pull(builder->request->puller, name, false, err);
    if (!base)
        return -1;
    if (base->config.has_triggers)
        return fp_fail(err, FP_UNSUPPORTED, "%s has ONBUILD triggers, which are not supported",
                       name);
    g_autoptr(json_t) config = fp_image_config_write(&base->config);
    builder->config = fp_image_config_read(config);
    return (builder->layers = fp_image_layers_of(base, err)) ? 0 : -1;
}

static int take_from(fp_builder *builder, const fp_instruction *instruction, fp_error *err)
{
    g_autofree char *platform = NULL;
    g_auto(GStrv) words = expand_words(builder, instruction->text, err);
    if (!words || read_flag(builder, instruction, "--platform=", &platform, err) < 0)
        return -1;
    if (platform && !g_str_has_prefix(platform, "linux/" FP_IMAGE_ARCHITECTURE))
        return fp_fail(err, FP_UNSUPPORTED, "the platform %.60s is not this machine's", platform);
    if (words[1] && (g_strv_length(words) != 3 || g_ascii_strcasecmp(words[1], "AS") != 0))
        return fp_fail(err, FP_INVALID_ARGS, "write FROM IMAGE [AS NAME]");
    builder->outer_arguments = builder->arguments;
    builder->arguments = g_new0(char *, 1);
    fp_variables_clear(&builder->index.arguments);
    builder->index.outer_arguments = fp_variables_over(&builder->outer_arguments);
    builder->index.arguments = fp_variables_over(&builder->arguments);
    if (start_from(builder, words[0], err) < 0)
        return -1;
    builder->index.environment = fp_variables_over(&builder->config.environment);
    builder->tree = fp_image_tree_new(builder->layers);
    return 0;
}

/* A default is expanded only if it is needed, and sees the arguments before it on its line. */
static int declare_argument(fp_builder *builder, const char *word, fp_error *err)
{
    g_auto(GStrv) parts = g_strsplit(word, "=", 2);
    if (!*parts[0])
        return fp_fail(err, FP_INVALID_ARGS, "write ARG NAME[=VALUE]");
    g_autofree char *fallback = NULL;
    const char *value = g_environ_getenv(builder->request->arguments, parts[0]);
    if (!value && parts[1] && !(value = fallback = expand(builder, parts[1], err)))
        return -1;
    value = value ? value : fp_variables_get(&builder->index.outer_arguments, parts[0]);
    return value ? assign(builder, &builder->index.arguments, parts[0], value, err) : 0;
}

static int take_arg(fp_builder *builder, const fp_instruction *instruction, fp_error *err)
{
    g_auto(GStrv) words = fp_dockerfile_split(instruction->text, builder->escape);
    for (char **word = words; *word; word++)
        if (declare_argument(builder, *word, err) < 0)
            return -1;
    return 0;
}

static int set_variable(fp_builder *builder, const char *assignment, fp_error *err)
{
    g_auto(GStrv) parts = g_strsplit(assignment, "=", 2);
    if (!parts[0] || !*parts[0] || !parts[1])
        return fp_fail(err, FP_INVALID_ARGS, "write ENV NAME=VALUE, and quote a value with blanks");
    fp_variables_unset(&builder->index.arguments, parts[0]);
    return assign(builder, &builder->index.environment, parts[0], parts[1], err);
}

static int take_env(fp_builder *builder, const fp_instruction *instruction, fp_error *err)
{
    const char *text = instruction->text;
    size_t length = strcspn(text, "= \t");
    if (text[length] && text[length] != '=') { /* The older form: ENV NAME all the rest */
        g_autofree char *written = g_strdup_printf("%.*s=%s", (int)length, text,
                                                   text + length + strspn(text + length, " \t"));
        g_autofree char *assignment = expand(builder, written, err);
        return assignment ? set_variable(builder, assignment, err) : -1;
    }
    g_auto(GStrv) words = expand_words(builder, text, err);
    for (char **word = words; word && *word; word++)
        if (set_variable(builder, *word, err) < 0)
            return -1;
    return words ? 0 : -1;
}

static int take_user(fp_builder *builder, const fp_instruction *instruction, fp_error *err)
{
    char *user = expand(builder, instruction->text, err);
    if (!user)
        return -1;
    g_free(builder->config.user);
    builder->config.user = user;
    return 0;
}

static int take_shell(fp_builder *builder, const fp_instruction *instruction, fp_error *err)
{
    g_auto(GStrv) shell = fp_instruction_list(instruction);
    if (!shell || !*shell)
        return fp_fail(err, FP_INVALID_ARGS, "write SHELL [\"PROGRAM\", \"-c\"]");
    g_strfreev(builder->config.shell);
    builder->config.shell = g_steal_pointer(&shell);
    return 0;
}

static int make_copy(void *copy, int folder, fp_error *err)
{
    return fp_copy_make(copy, folder, err);
}

static int add_copy(fp_builder *builder, fp_copy *copy, fp_error *err)
{
    g_autofree char *inputs = fp_copy_fingerprint(copy, err);
    return inputs ? fp_builder_add_layer(builder, inputs, make_copy, copy, err) : -1;
}

static fp_copy new_copy(const fp_builder *builder)
{
    return (fp_copy){ builder->context, builder->tree, fp_context_entries_new(), .mode = -1,
                      .most_bytes = builder->cache_size };
}

static int take_workdir(fp_builder *builder, const fp_instruction *instruction, fp_error *err)
{
    mode_t mode = 0;
    g_autofree char *path = expand(builder, instruction->text, err);
    if (!path)
        return -1;
    g_auto(fp_copy) copy = new_copy(builder);
    copy.destination = fp_image_clean_path(path, builder->config.workdir);
    copy.into_folder = true;
    g_free(builder->config.workdir);
    builder->config.workdir = g_strdup(copy.destination);
    g_free(fp_image_tree_resolve(builder->tree, copy.destination, &mode));
    return S_ISDIR(mode) ? 0 : add_copy(builder, &copy, err);
}

static int read_mode(fp_builder *builder, const fp_instruction *instruction, int *mode,
                     fp_error *err)
{
    guint64 number;
    g_autofree char *text = NULL;
    if (read_flag(builder, instruction, "--chmod=", &text, err) < 0)
        return -1;
    if (text && !g_ascii_string_to_unsigned(text, 8, 0, 07777, &number, NULL))
        return fp_fail(err, FP_UNSUPPORTED, "--chmod=%.40s is not supported; write it in octal",
                       text);
    *mode = text ? (int)number : -1;
    return 0;
}

static GStrv expand_documents(fp_builder *builder, const GArray *documents, fp_error *err)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    for (guint i = 0; i < documents->len; i++) {
        const fp_here_document *document = &g_array_index(documents, fp_here_document, i);
        g_autofree char *text = document->is_quoted ? g_strdup(document->body)
                                                    : expand_as(builder, document->body, true, err);
        if (!text)
            return NULL;
        g_strv_builder_add_many(all, document->name, text, NULL);
    }
    return g_strv_builder_end(all);
}

static int collect_source(fp_builder *builder, const char *word, fp_copy *copy, fp_error *err)
{
    if (fp_dockerfile_begins_document(word))
        return 1;
    g_autofree char *source = expand(builder, word, err);
    if (source && (strstr(source, "://") || g_str_has_prefix(source, "git@")))
        return fp_fail(err, FP_UNSUPPORTED,
                       "a URL or a repository as a source is not supported; fetch it with RUN");
    return source ? fp_context_collect(builder->context, source, copy->entries, err) : -1;
}

static int take_copy(fp_builder *builder, const fp_instruction *instruction, fp_error *err)
{
    g_auto(GStrv) words = fp_instruction_list(instruction);
    words = words ? words : fp_dockerfile_split(instruction->text, builder->escape);
    guint count = g_strv_length(words);
    if (count < 2)
        return fp_fail(err, FP_INVALID_ARGS, "write %s SOURCE... DESTINATION",
                       instruction->keyword);
    g_auto(fp_copy) copy = new_copy(builder);
    g_autofree char *destination = expand(builder, words[count - 1], err);
    if (!destination || read_mode(builder, instruction, &copy.mode, err) < 0 ||
        !(copy.documents = expand_documents(builder, instruction->documents, err)))
        return -1;
    int sources = 0;
    for (guint i = 0; i < count - 1; i++) {
        int found = collect_source(builder, words[i], &copy, err);
        if (found < 0)
            return -1;
        sources += found;
    }
    copy.destination = fp_image_clean_path(destination, builder->config.workdir);
    copy.into_folder =
        sources > 1 || g_str_has_suffix(destination, "/") || g_str_has_suffix(destination, "/.");
    copy.unpacks = g_str_equal(instruction->keyword, "ADD");
    return add_copy(builder, &copy, err);
}

/* A here-document that stands alone is the script; otherwise the shell reads them itself. */
static GStrv command_of(const fp_builder *builder, const fp_instruction *instruction)
{
    GStrv listed = fp_instruction_list(instruction);
    if (listed)
        return listed;
    const fp_here_document *documents = (const fp_here_document *)instruction->documents->data;
    g_auto(GStrv) words = fp_dockerfile_split(instruction->text, builder->escape);
    bool stands_alone = instruction->documents->len == 1 &&
                        (!words[1] || (!words[2] && !words[0][strspn(words[0], "<-")]));
    g_autoptr(GString) script = g_string_new(stands_alone ? documents->body : instruction->text);
    for (guint i = 0; !stands_alone && i < instruction->documents->len; i++)
        g_string_append_printf(script, "%s%s", i ? "" : "\n", documents[i].as_written);
    if (stands_alone && g_str_has_prefix(script->str, "#!"))
        return fp_script_argv(script->str);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_addv(argv, (const char **)builder->config.shell);
    g_strv_builder_add(argv, script->str);
    return g_strv_builder_end(argv);
}

typedef struct {
    fp_builder *builder;
    fp_build_command command;
} run_step;

static int make_by_running(void *context, int folder, fp_error *err)
{
    fp_error ignored;
    run_step *step = context;
    const fp_build_request *request = step->builder->request;
    fp_image *so_far = fp_builder_store(step->builder, true, err);
    if (!so_far)
        return -1;
    g_autofree char *digest = g_strdup(so_far->digest);
    step->command.image = so_far;
    step->command.folder = folder;
    int status = request->run(request->run_context, &step->command, err);
    fp_image_release(so_far);
    fp_image_remove(digest, NULL, &ignored);
    return status;
}

static int take_run(fp_builder *builder, const fp_instruction *instruction, fp_error *err)
{
    g_auto(GStrv) argv = command_of(builder, instruction);
    g_autoptr(json_t) all =
        json_pack("[ooo]", fp_json_strings(argv), fp_json_strings(builder->arguments),
                  fp_image_config_write(&builder->config));
    g_autofree char *inputs = fp_json_text(all, JSON_COMPACT);
    run_step step = { builder, { .argv = argv, .arguments = builder->arguments } };
    return fp_builder_add_layer(builder, inputs, make_by_running, &step, err);
}

/* There is one user, so --chown has nothing to do. */
#define COPY_FLAGS "--chown= --chmod= --link="

static const fp_instruction_kind kinds[] = {
    { "FROM", take_from, "--platform=" },
    { "RUN", take_run },
    { "COPY", take_copy, COPY_FLAGS },
    { "ADD", take_copy, COPY_FLAGS },
    { "ENV", take_env },
    { "ARG", take_arg },
    { "WORKDIR", take_workdir },
    { "USER", take_user },
    { "SHELL", take_shell },
    /* These say how to run a container, where a sandbox is told by its caller. */
    { "CMD" },
    { "ENTRYPOINT" },
    { "EXPOSE" },
    { "HEALTHCHECK" },
    { "LABEL" },
    { "MAINTAINER" },
    { "STOPSIGNAL" },
    { "VOLUME" },
};

const fp_instruction_kind *fp_instruction_kind_of(const fp_instruction *instruction)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_equal(kinds[i].keyword, instruction->keyword))
            return &kinds[i];
    return NULL;
}
