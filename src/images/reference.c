#include "images/reference.h"

#include <string.h>

#define HUB "docker.io"
#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define ALPHANUMERIC LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    LONGEST_NAME = 255,
    LONGEST_TAG = 128,
    SHORTEST_DIGEST = 12,
};

static bool consists_of(const char *text, const char *characters, size_t least, size_t most)
{
    size_t length = strspn(text, characters);
    return !text[length] && length >= least && length <= most;
}

static const char *after(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

bool fp_image_is_digest(const char *text)
{
    return text && g_str_has_prefix(text, "sha256:") &&
           consists_of(after(text, "sha256:"), "0123456789abcdef", 64, 64);
}

/* "" if it is none. Never by what exists: a project's folder `debian` must not stand in for that
 * image. */
static const char *as_path(const char *text)
{
    static const char *const prefixes[] = { "oci:", "oci-archive:", "docker-archive:" };
    static const char *const suffixes[] = { ".tar", ".tar.gz", ".tgz", ".tar.zst" };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(text, prefixes[i]))
            return after(text, prefixes[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_suffix(text, suffixes[i]) && !strchr(text, ':'))
            return text;
    return *text == '/' || *text == '.' ? text : "";
}

static bool is_host(const char *text)
{
    const char *end = *text == '[' ? text + 1 + strspn(text + 1, "0123456789abcdefABCDEF:")
                                   : text + strspn(text, ALPHANUMERIC ".-");
    if (end == text || (*text == '[' && *end++ != ']'))
        return false;
    return !*end || (*end == ':' && consists_of(end + 1, "0123456789", 1, 5));
}

static bool is_repository(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 0);
    for (char **part = parts; *part; part++)
        if (!consists_of(*part, LOWER "._-", 1, LONGEST_NAME) || !g_ascii_isalnum(**part) ||
            !g_ascii_isalnum((*part)[strlen(*part) - 1]))
            return false;
    return *parts && strlen(text) <= LONGEST_NAME;
}

/* Cuts `text` at the last `separator` that no slash follows, and returns the rest or NULL. */
static char *cut_suffix(char *text, char separator)
{
    char *at = strrchr(text, separator);
    if (!at || strchr(at, '/'))
        return NULL;
    *at = '\0';
    return at + 1;
}

static void split_host(char *text, fp_image_reference *reference)
{
    size_t first = strcspn(text, "/");
    bool has_host =
        text[first] && (strcspn(text, ".:") < first || g_str_has_prefix(text, "localhost/"));
    g_autofree char *host = g_ascii_strdown(text, (gssize)first);
    bool is_hub = !has_host || g_str_equal(host, HUB) || g_str_equal(host, "index." HUB);
    const char *path = has_host ? text + first + 1 : text;
    reference->host = g_strdup(is_hub ? HUB : host);
    reference->repository = g_strconcat(is_hub && !strchr(path, '/') ? "library/" : "", path, NULL);
}

static int parse_remote(const char *text, fp_image_reference *reference, fp_error *err)
{
    g_autofree char *rest = g_strdup(after(text, "docker://"));
    const char *digest = cut_suffix(rest, '@'), *tag = cut_suffix(rest, ':');
    split_host(rest, reference);
    if (!is_host(reference->host) || !is_repository(reference->repository) ||
        (tag && (!consists_of(tag, ALPHANUMERIC "_.-", 1, LONGEST_TAG) || strchr(".-", *tag))) ||
        (digest && !fp_image_is_digest(digest)))
        return fp_fail(err, FP_INVALID_ARGS,
                       "that is no image's name; write [HOST/]NAME[:TAG][@sha256:DIGEST] in lower "
                       "case, or a path that starts with / or ./");
    reference->version = g_strdup(digest ? digest : tag ? tag : "latest");
    reference->name = g_strconcat(reference->host, "/", reference->repository, digest ? "@" : ":",
                                  reference->version, NULL);
    /* The name is stored and read again. */
    return *as_path(reference->name)
               ? fp_fail(err, FP_INVALID_ARGS,
                         "that name would be taken for a path; give the registry's full host name")
               : 0;
}

int fp_image_reference_parse(const char *text, fp_image_reference *reference, fp_error *err)
{
    const char *path = as_path(text), *digits = after(text, "sha256:");
    *reference = (fp_image_reference){ FP_IMAGE_IN_REGISTRY };
    if (*path)
        *reference = (fp_image_reference){ FP_IMAGE_AT_PATH, g_strdup(path) };
    else if (consists_of(digits, "0123456789abcdef", SHORTEST_DIGEST, 64))
        *reference =
            (fp_image_reference){ FP_IMAGE_BY_DIGEST, g_strconcat("sha256:", digits, NULL) };
    else
        return parse_remote(text, reference, err);
    return 0;
}

void fp_image_reference_clear(fp_image_reference *reference)
{
    g_free(reference->name);
    g_free(reference->host);
    g_free(reference->repository);
    g_free(reference->version);
    *reference = (fp_image_reference){ 0 };
}

const char *fp_image_short_name(const char *name)
{
    const char *official = after(name, HUB "/library/");
    bool reads_otherwise = *as_path(official) || g_str_has_prefix(official, "sha256:");
    return strchr(official, '/') || reads_otherwise ? name : official;
}
