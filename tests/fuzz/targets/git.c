/* A repository's files, which a sandbox can write. */
#include "fuzz.h"
#include "git/config_merge.h"
#include "git/glob.h"
#include "git/harmless.h"
#include "git/ignore.h"
#include "git/index_merge.h"
#include "git/merge.h"
#include "git/patch.h"
#include "git/refs.h"
#include "store/key.h"
#include "view/git_credentials.h"

#define ONE "1111111111111111111111111111111111111111"
#define TWO "2222222222222222222222222222222222222222"

static int open_index_file(void *files, const char *name)
{
    return copy_fd(file_with(((fuzz_bytes *)files)[!g_str_equal(name, "index")]));
}

static fp_git_index *load_index(fuzz_bytes own, fuzz_bytes shared)
{
    return fp_git_index_load(open_index_file, (fuzz_bytes[]){ own, shared });
}

/* The input is a byte for the size of one index, that, and another, which may be split from it. */
FUZZ(git_index)
{
    fuzz_bytes first = take_bytes(take_byte()), second = take_rest();
    g_autoptr(fp_git_index) base = load_index(first, first), ours = load_index(second, first);
    const char *path;
    for (size_t i = 0; ours && (path = fp_git_index_path(ours, i)); i++)
        MUST(!*path || fp_git_index_tracks(ours, path));
    if (!base || !ours)
        return false;
    g_autoptr(GString) merged = fp_git_index_merge(&(fp_index_sides){ base, ours, base, 1 });
    g_autoptr(fp_git_index) again = merged ? load_index(bytes_of(merged), first) : NULL;
    MUST(!again || fp_git_index_equal(again, ours));
    return again;
}

static void put_index(uint8_t version, const char *const *paths, const char *extension, size_t size)
{
    PUT("DIRC");
    PUT_VALUE((uint8_t[]){ 0, 0, 0, version, 0, 0, 0, g_strv_length((char **)paths) });
    for (const char *previous = ""; *paths; previous = *paths++) {
        size_t length = strlen(*paths);
        PUT_VALUE((uint8_t[62]){ [26] = 0x81, 0xa4, [40] = version, [61] = length });
        put_bytes(&(uint8_t){ strlen(previous) }, version == 4);
        PUT_TEXTS(*paths);
        put_bytes((char[8]){ 0 }, version == 4 ? 0 : (8 - (63 + length) % 8) % 8);
    }
    put_bytes(extension, size);
    PUT_VALUE((char[20]){ 0 });
}

SEEDS(git_index)
{
#define BITMAP(bit) "\0\0\0\2\0\0\0\2\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0" bit "\0\0\0\0"
    static const char split[] = "link\0\0\0\114shared-index-name-20" BITMAP("\2") BITMAP("\1");
    for (uint8_t version = 2; version <= 4; version++) {
        SEED_BYTES("\240");
        put_index(2, (const char *[]){ "a", "b", NULL }, "", 0);
        put_index(version, (const char *[]){ version == 3 ? "" : "a", "c/d", NULL },
                  version == 3 ? split : "TREE\0\0\0\0", version == 3 ? sizeof split - 1 : 8);
    }
}

static GArray *parse_settings(const GString *text)
{
    return fp_git_config_parse(text->str, text->len);
}

FUZZ(git_config)
{
    g_autoptr(GArray) base = parse_settings(take_string());
    g_autoptr(GArray) ours = parse_settings(take_string());
    const GString *text = take_string();
    g_autoptr(GArray) theirs = parse_settings(text);
    g_autoptr(GString) merged = ours ? fp_git_config_merge(base, ours, text, true) : NULL;
    if (!merged)
        return false;
    /* Whatever the sandbox wrote, the host's file gains nothing that could start a program. */
    g_autoptr(GArray) after = parse_settings(merged);
    MUST(after && !fp_git_config_risk(theirs, after));
    return true;
}

SEEDS(git_config)
{
    SEED("[core]\n\tbare = false\n[user]\nname = a\n",
         "[core]\nbare\npager = x ; y\n[branch \"a\\\"b\"]\nmerge = \"refs/\\t\" \\\n z\n"
         "[remote \"o\"]\nurl = https://example.org/a\n",
         "\xef\xbb\xbf[core] bare = false\r\n# c\n[User.Old]\nx=\\\n[user]\nname = a");
}

FUZZ(git_credentials)
{
    int file = file_with(take_rest());
    g_autoptr(GString) cleaned = g_string_new(NULL);
    if (fp_git_remove_credentials(AT_FDCWD, fp_name_of_fd(file).text, cleaned) ==
        FP_SETTINGS_UNREADABLE)
        return false;
    g_autoptr(GArray) settings = parse_settings(cleaned);
    MUST(settings);
    for (guint i = 0; i < settings->len; i++) {
        const fp_git_setting *setting = &g_array_index(settings, fp_git_setting, i);
        MUST(!g_str_has_prefix(setting->key, "credential."));
        MUST(!setting->value || !strstr(setting->value, "ghp_"));
    }
    /* A second pass finds nothing more to take out. */
    g_autoptr(GString) again = g_string_new(NULL);
    fp_git_remove_credentials(AT_FDCWD, fp_name_of_fd(file_with(bytes_of(cleaned))).text, again);
    MUST(g_string_equal(again, cleaned));
    return true;
}

SEEDS(git_credentials)
{
    SEED("[remote \"o\"]\nurl = https://a:b@example.org/\npushurl = ssh://git:b@example.org/\n"
         "[http]\nproxy = a:b@c\nextraheader = x\n[credential]\nhelper = y\n[a]\nb = gh\"p_1\"\n");
}

FUZZ(git_ignore)
{
    g_autoptr(fp_ignore) rules = fp_ignore_new();
    const char *text = take_text(), *path = take_text();
    /* Matching takes the product of the two lengths. */
    if (strlen(path) > 256)
        return false;
    fp_ignore_add(rules, text);
    MUST(strpbrk(path, "*?[\\") || fp_glob_match(path, path));
    fp_ignore_judge(rules, path, true);
    return fp_ignore_covers(rules, path, false);
}

SEEDS(git_ignore)
{
    SEED("# c\n*.o\n!keep.o\n/build/\n**/a/**\n[!a-c][[:digit:]]?\\ \r\nx/**/y  \n", "src/a/b.o");
}

FUZZ(git_refs)
{
    const GString *base = take_string(), *ours = take_string(), *theirs = take_string();
    g_autofree char *value = fp_git_ref_value(base);
    const char *target = fp_git_ref_target(value);
    if (target)
        must_be_clean_path(target);
    g_autoptr(GHashTable) names = fp_git_packed_refs(ours);
    g_autoptr(GString) without = fp_git_packed_refs_without(ours, names);
    g_autoptr(GHashTable) left = fp_git_packed_refs(without);
    MUST(g_hash_table_size(left) == 0);
    g_autoptr(GString) merged = fp_git_reflog_merge(base, ours, theirs);
    g_autofree char *tip = fp_git_reflog_tip(merged);
    MUST(!tip == !merged->len && (!tip || fp_git_reflog_reaches(merged, merged)));
    return tip || value;
}

SEEDS(git_refs)
{
    SEED(ONE " " ONE " a\n", ONE " " TWO " b\n", ONE " " ONE " a\n" TWO " " ONE " c\n");
    SEED("ref: refs/heads/main\n", "# pack-refs\n" ONE " refs/tags/a\n^" TWO "\n");
}

FUZZ(git_merge)
{
    bool is_clean = false;
    fp_favour favour = take_byte() % 3;
    const GString *base = take_string(), *ours = take_string();
    GString *theirs = take_string();
    g_autoptr(GString) merged = fp_merge_text(base, ours, theirs, FP_FAVOUR_NEITHER, &is_clean);
    MUST(!merged || is_clean || fp_has_markers(merged));
    if (merged)
        fp_resolve_markers(merged, favour);
    fp_resolve_markers(theirs, favour);
    return merged;
}

SEEDS(git_merge)
{
    SEED("\1a\nb\nc\n", "a\nx\nc", "a\r\n<<<<<<< sandbox\ny\n=======\n>>>>>>> host\n");
}

static fp_blob blob_of(mode_t mode, GString *content)
{
    return (fp_blob){ mode, content->len, content, -1 };
}

FUZZ(git_patch)
{
    static const mode_t modes[] = { S_IFREG | 0644, S_IFREG | 0755, S_IFLNK | 0777, 0 };
    uint8_t choice = take_byte();
    const char *path = take_text();
    GString *before = take_string();
    fuzz_bytes rest = take_rest();
    g_autoptr(GString) after = g_string_new_len(rest.data, (gssize)rest.size);
    fp_blob old = blob_of(modes[choice & 3], before), new = blob_of(modes[choice / 4 % 3], after);
    if (!old.mode)
        old = blob_of(0, g_string_truncate(before, 0));
    g_autofree char *quoted = fp_git_quote("a/", path), *patch = NULL;
    must_be_printable(quoted);
    size_t size;
    g_autoptr(FILE) out = open_memstream(&patch, &size);
    fp_line_count count;
    MUST(fp_patch_write(out, path, &old, &new, (fp_patch_style){ choice & 16, choice & 32 }) == 0);
    MUST(fp_patch_count(&old, &new, &count) == 0 && count.added <= after->len);
    return true;
}

SEEDS(git_patch)
{
    SEED("\1a \"b\"\xc3\xa9", "a\nb\nc", "a\nx\nc\n");
    SEED("\40a", "a", "binary", "content");
}

/* Some file systems take several spellings for `.git`. */
FUZZ(git_folder)
{
    const char *path = take_text();
    g_autofree char *folded = fp_fold_path(path);
    g_autofree char *key = fp_key_join("project", path), *below = fp_key_join(key, ".git/config");
    MUST(g_utf8_validate(folded, -1, NULL) && fp_key_in_git(below));
    return fp_key_in_git(key) && fp_key_is_git_object(key);
}

SEEDS(git_folder)
{
    SEED("\xff/.G\xe2\x80\x8cit. /objects/pack/pack-1");
}
