#include "fuzz.h"

void must_be_plain_tree(int folder)
{
    g_autoptr(DIR) listing = fp_open_listing(folder, "");
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));) {
        struct stat st;
        if (fstatat(folder, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue; /* the folder's mode shuts us out */
        bool is_whiteout = S_ISCHR(st.st_mode) && st.st_rdev == 0;
        MUST(S_ISDIR(st.st_mode) || S_ISLNK(st.st_mode) || is_whiteout ||
             (S_ISREG(st.st_mode) && !(st.st_mode & (S_ISUID | S_ISGID))));
        fp_autoclose int inner = fp_open_beneath(folder, entry->d_name, O_DIRECTORY, 0);
        if (inner >= 0)
            must_be_plain_tree(inner);
    }
}

void must_hold_only(int folder, const char *name)
{
    g_autoptr(DIR) listing = fp_open_listing(folder, "");
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));)
        MUST(g_str_equal(entry->d_name, name));
}

void must_be_json(json_t *value)
{
    MUST(value);
    g_autofree char *text = fp_json_text(value, JSON_COMPACT | JSON_ENCODE_ANY);
    MUST(text && g_utf8_validate(text, -1, NULL));
    json_error_t fault;
    g_autoptr(json_t) again = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    MUST(again || json_error_code(&fault) == json_error_stack_overflow);
}

void must_be_printable(const char *text)
{
    MUST(g_utf8_validate(text, -1, NULL));
    for (; *text; text = g_utf8_next_char(text))
        MUST(!g_unichar_iscntrl(g_utf8_get_char(text)) &&
             g_unichar_type(g_utf8_get_char(text)) != G_UNICODE_FORMAT);
}

void must_be_clean_path(const char *path)
{
    g_autofree char *closed = g_strconcat("/", path, "/", NULL);
    MUST(!strstr(closed, "//") && !strstr(closed, "/./") && !strstr(closed, "/../"));
}
