/* Dockerfiles, and the documents that describe an image. */
#include "base/host_program.h"
#include "base/http_client.h"
#include "base/state.h"
#include "dockerfile/builder.h"
#include "dockerfile/context.h"
#include "dockerfile/expand.h"
#include "dockerfile/parse.h"
#include "fuzz.h"
#include "images/config.h"
#include "images/layers.h"
#include "images/login.h"
#include "images/origin.h"
#include "stand_in.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void expand(const char *text, char escape, bool keeps_quotes)
{
    GStrv list = (char *[]){ "A=a b", "EMPTY=", NULL };
    g_auto(fp_variables) variables = fp_variables_over(&list);
    fp_expansion rules = { variables, escape, keeps_quotes };
    g_autofree char *expanded = fp_dockerfile_expand(&rules, text, fuzz_err);
    MUST(!succeeded(expanded) || strpbrk(text, "$'\"\\`") || g_str_equal(expanded, text));
}

FUZZ(dockerfile)
{
    const char *text = take_text();
    g_auto(fp_dockerfile) file = { 0 };
    if (!succeeded(fp_dockerfile_parse(text, strlen(text), &file, fuzz_err) == 0))
        return false;
    for (guint i = 0; i < file.instructions->len; i++) {
        const fp_instruction *each = &g_array_index(file.instructions, fp_instruction, i);
        g_auto(GStrv) words = fp_dockerfile_split(each->text, file.escape);
        g_strfreev(fp_instruction_list(each));
        for (char **word = words; *word; word++)
            expand(*word, file.escape, false);
        for (guint j = 0; each->documents && j < each->documents->len; j++)
            expand(g_array_index(each->documents, fp_here_document, j).body, file.escape, true);
    }
    return true;
}

SEEDS(dockerfile)
{
    SEED("ARG B=1\nFROM --platform=a b AS c\nENV A=\"${A:-x${B}}\" \\\n# c\n C='$A' D=${E+\\$}\n"
         "COPY --chmod=755 <<-'E' <<F /a/\n\tb\n\tE\n${A?no}\nF\nRUN [\"a\", \"b\"]\n");
    SEED("\xef\xbb\xbf# escape=`\r\nfrom a\r\nRUN a `\r\n b\r\n");
}

STAND_IN(int, fp_builder_add_layer, G_GNUC_UNUSED fp_builder *builder, const char *inputs,
         G_GNUC_UNUSED int (*make)(void *context, int folder, fp_error *err),
         G_GNUC_UNUSED void *context, G_GNUC_UNUSED fp_error *err)
{
    MUST(inputs);
    return 0;
}

STAND_IN(fp_image *, fp_image_pull, G_GNUC_UNUSED fp_image_puller *puller,
         G_GNUC_UNUSED const char *name, G_GNUC_UNUSED bool anew, fp_error *err)
{
    fp_error_set(err, FP_NOT_FOUND, "there is only scratch");
    return NULL;
}

STAND_IN(fp_image *, fp_image_add, const fp_image *image,
         G_GNUC_UNUSED const fp_image_layers *layers, fp_error *err)
{
    MUST(*image->config.workdir == '/');
    fp_error_set(err, FP_INTERRUPTED, "it is not stored");
    return NULL;
}

static void ignore_line(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *line,
                        G_GNUC_UNUSED bool is_passing)
{
}

static bool never(G_GNUC_UNUSED void *context)
{
    return false;
}

/* Each instruction is carried out as far as making its layer. */
FUZZ(image_build)
{
    fuzz_bytes text = take_rest();
    g_autofree char *path = g_build_filename(work_path(), "Dockerfile", NULL);
    write_work_file("Dockerfile", text.data, text.size);
    fp_image_puller puller = { .watcher = { ignore_line, never } };
    fp_build_request request = { work_path(), path, (char *[]){ "GIVEN=a", NULL },
                                 .puller = &puller };
    MUST(!succeeded(fp_build(&request, &(bool){ false }, fuzz_err)));
    return fuzz_err->code == FP_INTERRUPTED;
}

SEEDS(image_build)
{
    SEED("ARG B=scratch\nFROM $B AS c\nARG B GIVEN=1\nENV A=$B$B C=\"d e\"\nENV F g $A\nUSER a\n"
         "SHELL [\"sh\"]\nWORKDIR ../$A\nCOPY --chmod=755 D* <<E a/\n$A\nE\nADD [\".\", \"b\"]\n"
         "RUN <<E\n#!/bin/sh -e\nE\nRUN a <<E\nE\nRUN [\"a\"]\nCMD a\n");
}

FUZZ(dockerignore)
{
    const char *rules = take_text(), *pattern = take_text();
    write_work_file(".dockerignore", rules, strlen(rules));
    write_work_file("src/deep/a.c", "", 0);
    MUST(symlinkat("../../bystander", work_folder(), "src/out") == 0);
    g_autofree char *dockerfile = g_build_filename(work_path(), "Dockerfile", NULL);
    g_autoptr(fp_context) context = fp_context_open(work_path(), dockerfile, fuzz_err);
    g_autoptr(GArray) entries = fp_context_entries_new();
    bool is_found =
        succeeded(context && fp_context_collect(context, pattern, entries, fuzz_err) >= 0);
    for (guint i = 0; i < entries->len; i++)
        MUST(!strstr(g_array_index(entries, fp_context_entry, i).path, "bystander"));
    return is_found;
}

SEEDS(dockerignore)
{
    SEED("# c\n src/* \n!**.c\n/../.docker[a-z]gnore\n", "s*/.");
    SEED("", "../src/out");
}

FUZZ(image_reference)
{
    g_auto(fp_image_reference) first = { 0 }, again = { 0 };
    if (!succeeded(fp_image_reference_parse(take_text(), &first, fuzz_err) == 0))
        return false;
    if (first.kind != FP_IMAGE_IN_REGISTRY)
        return true;
    must_be_clean_path(first.repository);
    MUST(!strpbrk(first.host, "/?#@ ") && !strpbrk(first.version, "/?# "));
    MUST(fp_image_reference_parse(fp_image_short_name(first.name), &again, fuzz_err) == 0);
    MUST(g_str_equal(again.name, first.name));
    return true;
}

SEEDS(image_reference)
{
    SEED("debian:12");
    SEED("docker://localhost:5000/a/b_c:v1@" DIGEST);
    SEED("oci:./layout:tag");
    SEED(DIGEST);
    SEED("library/oci:1"); /* whose short name would be a path */
    SEED("docker://../a");
    SEED("OCI:1/a");
    SEED("Docker.io/debian");
    SEED("library/sha256:0123456789ab"); /* or a digest */
}

/* The input is a tag, `docker save`'s list or none, an OCI index, and the file "m". */
FUZZ(image_layout)
{
    const char *tag = take_text();
    for (const char *const *name = (const char *[]){ "manifest.json", "index.json", "m", NULL };
         *name; name++) {
        const char *text = take_text();
        if (*text)
            write_work_file(*name, text, strlen(text));
    }
    g_autoptr(fp_image_origin) origin =
        fp_image_layout_open(work_path(), *tag ? tag : NULL, 1 << 20, fuzz_err);
    if (!succeeded(origin))
        return false;
    fp_image_blob blob;
    json_t *config = json_object_get(origin->manifest, "config");
    if (succeeded(fp_image_blob_described(config, &blob, fuzz_err) == 0))
        json_decref(fp_image_read_document(origin, &blob, NULL, fuzz_err));
    return true;
}

SEEDS(image_layout)
{
    SEED_JSON("a:1", "[{'Config': 'm', 'RepoTags': ['docker.io/library/a:1'], 'Layers': ['l']}]",
              "", "{}");
    SEED_JSON(
        "", "",
        "{'manifests': [{'path': 'm', 'size': 2, 'platform': {'os': 'linux', 'variant': 'v3'},"
        "'annotations': {'org.opencontainers.image.ref.name': 'a'}}]}",
        "{'config': {'digest': '" DIGEST "'}, 'layers': []}");
}

FUZZ(image_config)
{
    g_auto(fp_image_config) config = fp_image_config_read(take_json());
    MUST(*config.shell && *config.workdir == '/');
    if (config.workdir[1])
        must_be_clean_path(config.workdir + 1);
    g_autoptr(json_t) written = fp_image_config_write(&config);
    g_auto(fp_image_config) again = fp_image_config_read(written);
    g_autoptr(json_t) rewritten = fp_image_config_write(&again);
    MUST(json_equal(written, rewritten));
    return *config.user;
}

SEEDS(image_config)
{
    SEED_JSON(
        "{'Env': ['A=1', 'B'], 'Shell': ['sh', '-c'], 'WorkingDir': '//a/../b/', 'User': 'a:b',"
        "'OnBuild': ['RUN a']}");
}

STAND_IN(int, fp_http_send_patiently, G_GNUC_UNUSED fp_http_client *client,
         const fp_http_request *request, G_GNUC_UNUSED unsigned attempts, fp_http_reply *reply,
         G_GNUC_UNUSED fp_error *err)
{
    MUST(g_str_has_prefix(request->url, "https://") || fp_image_is_loopback(request->url));
    *reply = (fp_http_reply){ 200, .body = g_string_new(take_text()) };
    return 0;
}

STAND_IN(int, fp_host_program_ask, const fp_host_program *program, fp_host_answer *answer,
         G_GNUC_UNUSED fp_error *err)
{
    MUST(!strchr(program->argv[0], '/'));
    *answer = (fp_host_answer){ 0, g_string_new(take_text()), g_string_new(NULL) };
    return 0;
}

/* The input is a registry's challenge, the stored logins, and what any helper and the server say.
 */
FUZZ(registry_login)
{
    const char *challenge = take_text(), *logins = take_text();
    int file = file_with((fuzz_bytes){ (char *)logins, strlen(logins) });
    g_autofree char *variable = g_strconcat("REGISTRY_AUTH_FILE=", fp_name_of_fd(file).text, NULL);
    fp_image_login login = { &(fp_image_reference){ .host = "example.org", .repository = "a/b" },
                             (char *[]){ variable, NULL }, true };
    g_autofree char *header = fp_image_log_in(&login, challenge, &(fp_http_request){ 0 }, fuzz_err);
    fp_image_credentials_clear(&login.credentials);
    return succeeded(header);
}

SEEDS(registry_login)
{
    SEED_JSON("Bearer realm='http://127.0.0.1:1/token?a',service=a b",
              "{'auths': {'https://example.org/v1': {'auth': 'YTpi'}}}", "{'access_token': 't'}");
    SEED_JSON("Bearer realm='https://example.org/'", "{'credsStore': 'a'}",
              "{'Username': '<token>', 'Secret': 'b'}", "{'token': 't'}");
}

#define LAYER FP_IMAGES_FOLDER "/accounts"

/* The input is a user, where the link /etc/passwd leads, and the file /etc/accounts. */
FUZZ(image_accounts)
{
    const char *user = take_text(), *target = take_text();
    fuzz_bytes accounts = take_rest();
    g_autofree char *path =
        g_build_filename(fp_state.path, LAYER, FP_IMAGE_LAYER_ROOT, "etc", NULL);
    MUST(g_mkdir_with_parents(path, 0700) == 0);
    int etc = keep_fd(open(path, O_DIRECTORY | O_CLOEXEC));
    int file = keep_fd(openat(etc, "accounts", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    MUST(fp_write_all(file, accounts.data, accounts.size) == 0);
    bool is_linked = symlinkat(target, etc, "passwd") == 0;
    g_autoptr(fp_image_layers) layers = fp_image_layers_new();
    fp_image_layers_add(layers, &(fp_id){ "accounts" });
    g_autofree char *home = fp_image_layers_home(layers, user);
    MUST(*home == '/' && fp_remove_tree(fp_state.fd, LAYER) == 0);
    if (home[1])
        must_be_clean_path(home + 1);
    return is_linked && !g_str_equal(home, "/root");
}

SEEDS(image_accounts)
{
    SEED("7:8", "../../etc/./accounts", "root:x:0:0::/root:/bin/sh\n#\na:x:7:8:A:/home/../a/:\n");
    SEED("a", "/etc/passwd", "a:::::b");
}
