#include "base/files.h"
#include "dockerfile/builder.h"
#include "images/origin.h"

enum {
    LARGEST_DOCKERFILE = 1 << 20
};

static void clear_builder(fp_builder *builder)
{
    g_clear_pointer(&builder->context, fp_context_free);
    fp_variables_clear(&builder->index.outer_arguments);
    fp_variables_clear(&builder->index.arguments);
    fp_variables_clear(&builder->index.environment);
    g_strfreev(builder->outer_arguments);
    g_strfreev(builder->arguments);
    g_clear_pointer(&builder->tree, fp_image_tree_free);
    g_clear_pointer(&builder->layers, g_array_unref);
    fp_image_config_clear(&builder->config);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_builder, clear_builder)

/* A layer's id is its own, so a step that is taken anew parts from all that followed the old. */
static char *digest_with_layers(const fp_builder *builder, const char *kind, const char *text)
{
    g_autoptr(GString) all = g_string_new(kind);
    for (guint i = 0; i < builder->layers->len; i++)
        g_string_append_printf(all, " %s", g_array_index(builder->layers, fp_id, i).text);
    g_string_append_printf(all, "\n%s", text);
    return fp_image_digest_text(all->str, all->len);
}

static void tell(const fp_builder *builder, const char *line)
{
    const fp_image_watcher *watcher = &builder->request->puller->watcher;
    watcher->tell(watcher->context, line, false);
}

int fp_builder_add_layer(fp_builder *builder, const char *inputs,
                         int (*make)(void *context, int folder, fp_error *err), void *context,
                         fp_error *err)
{
    g_autofree char *digest = digest_with_layers(builder, "step 1", inputs);
    /* No pulled layer can have such a key. */
    g_autofree char *key = g_strconcat("built from ", digest, NULL);
    fp_image_layer_order order = { key, builder->request->anew, make, context,
                                   &builder->request->puller->watcher };
    int made = fp_image_layers_obtain(builder->layers, &order, err);
    builder->layers_made += made > 0;
    if (made == 0)
        tell(builder, "  (cached)");
    return MIN(made, 0);
}

fp_image *fp_builder_store(fp_builder *builder, bool for_run, fp_error *err)
{
    g_autoptr(json_t) config = fp_image_config_write(&builder->config);
    g_autofree char *text = fp_json_text(config, JSON_COMPACT);
    g_autofree char *digest = digest_with_layers(builder, for_run ? "for RUN" : "image", text);
    g_autofree char *workdir = for_run ? g_strdup(builder->config.workdir)
                                       : fp_image_choose_workdir(&builder->config, builder->layers);
    return fp_image_add(&(fp_image){ digest, NULL, builder->config, workdir }, builder->layers,
                        err);
}

static int check_instruction(const fp_instruction *instruction, bool *has_base, fp_error *err)
{
    const fp_instruction_kind *kind = fp_instruction_kind_of(instruction);
    bool is_from = g_str_equal(instruction->keyword, "FROM");
    if (!kind)
        return fp_fail(err, FP_UNSUPPORTED, "the instruction %.40s is not supported",
                       instruction->keyword);
    if (is_from && *has_base)
        return fp_fail(err, FP_UNSUPPORTED, "multi-stage builds are not supported; keep one FROM");
    *has_base |= is_from;
    if (!*has_base && !g_str_equal(instruction->keyword, "ARG"))
        return fp_fail(err, FP_INVALID_ARGS, "only ARG may come before FROM");
    if (!*instruction->text)
        return fp_fail(err, FP_INVALID_ARGS, "%s needs something after it", instruction->keyword);
    for (char **flag = instruction->flags; kind->take && *flag; flag++) {
        g_autofree char *name = g_strdup_printf("%.*s=", (int)strcspn(*flag, "="), *flag);
        if (!kind->flags || !strstr(kind->flags, name))
            return fp_fail(err, FP_UNSUPPORTED, "%s %.100s is not supported", instruction->keyword,
                           *flag);
    }
    return 0;
}

/* All of it is checked before any step is taken. */
static int read_dockerfile(const char *path, fp_dockerfile *file, fp_error *err)
{
    fp_autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_autoptr(GString) text = fp_read_input(fd, LARGEST_DOCKERFILE, "it", err);
    if (!text || fp_dockerfile_parse(text->str, text->len, file, err) < 0)
        return -1;
    bool has_base = false;
    for (guint i = 0; i < file->instructions->len; i++) {
        const fp_instruction *instruction = &g_array_index(file->instructions, fp_instruction, i);
        if (check_instruction(instruction, &has_base, err) < 0)
            return fp_fail_prefix(err, "line %u", instruction->line);
    }
    return has_base ? 0 : fp_fail(err, FP_INVALID_ARGS, "it has no FROM");
}

static int take_all(fp_builder *builder, const GArray *instructions, fp_error *err)
{
    const fp_image_watcher *watcher = &builder->request->puller->watcher;
    for (guint i = 0; i < instructions->len; i++) {
        const fp_instruction *instruction = &g_array_index(instructions, fp_instruction, i);
        const fp_instruction_kind *kind = fp_instruction_kind_of(instruction);
        g_autofree char *line =
            g_strdup_printf("[%u/%u] %s %.200s%s", i + 1, instructions->len, instruction->keyword,
                            instruction->text, kind->take ? "" : " (has no effect here)");
        tell(builder, line);
        if (watcher->is_cancelled(watcher->context))
            return fp_fail(err, FP_INTERRUPTED, "the build was given up");
        builder->expanded = 0;
        if (kind->take && kind->take(builder, instruction, err) < 0)
            return fp_fail_prefix(err, "line %u", instruction->line);
    }
    return 0;
}

static GStrv platform_arguments(void)
{
    return g_strdupv((char *[]){ "TARGETPLATFORM=linux/" FP_IMAGE_ARCHITECTURE, "TARGETOS=linux",
                                 "TARGETARCH=" FP_IMAGE_ARCHITECTURE,
                                 "BUILDPLATFORM=linux/" FP_IMAGE_ARCHITECTURE, "BUILDOS=linux",
                                 "BUILDARCH=" FP_IMAGE_ARCHITECTURE, NULL });
}

static fp_image *build(const fp_build_request *request, int64_t cache_size, bool *was_cached,
                       fp_error *err)
{
    fp_error ignored;
    g_auto(fp_dockerfile) file = { 0 };
    g_auto(fp_builder)
        builder = { request, .cache_size = cache_size, .arguments = platform_arguments() };
    if (read_dockerfile(request->dockerfile, &file, err) < 0 ||
        !(builder.context = fp_context_open(request->context, request->dockerfile, err)))
        return NULL;
    builder.escape = file.escape;
    builder.index.arguments = fp_variables_over(&builder.arguments);
    int status = take_all(&builder, file.instructions, err);
    *was_cached = builder.layers_made == 0;
    if (!builder.layers)
        return NULL;
    if (status == 0)
        return fp_builder_store(&builder, false, err);
    /* As an image without a name, the steps that worked are there for the next try. */
    g_autoptr(fp_image) so_far = *was_cached ? NULL : fp_builder_store(&builder, false, &ignored);
    return NULL;
}

fp_image *fp_build(const fp_build_request *request, bool *was_cached, fp_error *err)
{
    fp_error ignored;
    int64_t cache_size = fp_image_cache_size(request->puller, err);
    if (cache_size < 0)
        return NULL;
    fp_image *image = build(request, cache_size, was_cached, err);
    if (!image)
        fp_error_prefix(err, "%s", request->dockerfile);
    fp_images_evict(cache_size, &ignored);
    return image;
}
