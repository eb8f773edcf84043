#include "git/config.h"

#include <stdbool.h>
#include <string.h>

#define IF_IT_EXISTS ":(optional)"

enum {
    LONGEST_SECTION = 4096 /* each key repeats it */
};

typedef struct {
    const char *text;
    size_t size;
    size_t at;
    size_t last; /* where the character that was read last began */
} reader;

/* CRLF reads as a newline, and so does the end. */
static char next_character(reader *in)
{
    in->last = in->at;
    if (in->at == in->size)
        return '\n';
    if (in->text[in->at] == '\r' && in->at + 1 < in->size && in->text[in->at + 1] == '\n')
        in->at++;
    return in->text[in->at++];
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static bool is_name_character(char c)
{
    return g_ascii_isalnum(c) || c == '-';
}

static void skip_line(reader *in)
{
    while (next_character(in) != '\n')
        continue;
}

static bool read_section(reader *in, GString *section)
{
    char c;
    g_string_truncate(section, 0);
    while (is_name_character(c = next_character(in)) || c == '.')
        g_string_append_c(section, g_ascii_tolower(c));
    if (!is_blank(c))
        return c == ']' && section->len > 0;
    while (is_blank(c))
        c = next_character(in);
    if (c != '"')
        return false;
    g_string_append_c(section, '.');
    while ((c = next_character(in)) != '"') {
        if (c == '\\')
            c = next_character(in);
        if (c == '\n')
            return false;
        g_string_append_c(section, c);
    }
    return next_character(in) == ']';
}

static bool read_escape(reader *in, GString *value)
{
    static const char written[] = "tbn\\\"", meant[] = "\t\b\n\\\"";
    char c = next_character(in);
    const char *known = strchr(written, c);
    if (known)
        g_string_append_c(value, meant[known - written]);
    return known || c == '\n';
}

static char *read_value(reader *in)
{
    g_autoptr(GString) value = g_string_new(NULL);
    size_t kept = 0; /* its length without unquoted blanks at the end */
    bool quoted = false;
    for (char c; (c = next_character(in)) != '\n';) {
        if (!quoted && (c == '#' || c == ';')) {
            skip_line(in);
            break;
        }
        if (!quoted && is_blank(c)) {
            if (value->len > 0)
                g_string_append_c(value, ' ');
            continue;
        }
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\')
            g_string_append_c(value, c);
        else if (!read_escape(in, value))
            return NULL;
        kept = value->len;
    }
    return quoted ? NULL : g_strndup(value->str, kept);
}

/* `c` is the first letter of its name. */
static bool read_setting(reader *in, char c, const GString *section, GArray *settings)
{
    fp_git_setting setting = { .start = in->last };
    g_autoptr(GString) key = g_string_new(section->str);
    if (key->len > 0)
        g_string_append_c(key, '.');
    for (; is_name_character(c); c = next_character(in))
        g_string_append_c(key, g_ascii_tolower(c));
    while (c == ' ' || c == '\t')
        c = next_character(in);
    if (c != '\n' && (c != '=' || !(setting.value = read_value(in))))
        return false;
    setting.key = g_strdup(key->str);
    setting.end = in->last;
    g_array_append_val(settings, setting);
    return true;
}

static void clear_setting(void *element)
{
    fp_git_setting *setting = element;
    g_free(setting->key);
    g_free(setting->value);
}

static GArray *new_settings(void)
{
    GArray *settings = g_array_new(FALSE, FALSE, sizeof(fp_git_setting));
    g_array_set_clear_func(settings, clear_setting);
    return settings;
}

GArray *fp_git_config_parse(const char *text, size_t size)
{
    g_autoptr(GArray) settings = new_settings();
    g_autoptr(GString) section = g_string_new(NULL);
    reader in = { text, size, size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0 };
    /* A NUL would cut a key short for git, and make it another key. */
    bool valid = !memchr(text, '\0', size);
    while (valid && in.at < size) {
        char c = next_character(&in);
        if (c == '#' || c == ';')
            skip_line(&in);
        else if (c == '[')
            valid = read_section(&in, section) && section->len <= LONGEST_SECTION;
        else if (g_ascii_isalpha(c))
            valid = read_setting(&in, c, section, settings);
        else
            valid = c == '\n' || is_blank(c);
    }
    return valid ? g_steal_pointer(&settings) : NULL;
}

const char *fp_git_config_get(const GArray *settings, const char *key)
{
    for (size_t i = settings ? settings->len : 0; i-- > 0;) {
        const fp_git_setting *setting = &g_array_index(settings, fp_git_setting, i);
        if (g_str_equal(setting->key, key))
            return setting->value;
    }
    return NULL;
}

char *fp_git_config_path(const char *value, char **environment)
{
    const char *home = g_environ_getenv(environment, "HOME");
    value += g_str_has_prefix(value, IF_IT_EXISTS) ? strlen(IF_IT_EXISTS) : 0;
    if (home && g_str_has_prefix(value, "~/"))
        return g_build_filename(home, value + 2, NULL);
    return g_strdup(value);
}

char *fp_git_user_file(const char *name, char **environment)
{
    const char *xdg = g_environ_getenv(environment, "XDG_CONFIG_HOME");
    const char *home = g_environ_getenv(environment, "HOME");
    if (xdg && *xdg)
        return g_build_filename(xdg, "git", name, NULL);
    return home ? g_build_filename(home, ".config/git", name, NULL) : NULL;
}

static void append_quoted(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text == '\n' ? 'n' : *text);
    }
    g_string_append_c(out, '"');
}

void fp_git_append_setting(GString *out, const char *name, const char *value)
{
    g_string_append_printf(out, "\t%s%s", name, value ? " = " : "");
    if (value && *value && !strpbrk(value, "\"\\\n\r\t #;"))
        g_string_append(out, value);
    else if (value)
        append_quoted(out, value);
    g_string_append_c(out, '\n');
}

static void append_section(GString *out, const char *section)
{
    const char *dot = strchrnul(section, '.');
    g_string_append_printf(out, "[%.*s", (int)(dot - section), section);
    if (*dot) {
        g_string_append_c(out, ' ');
        append_quoted(out, dot + 1);
    }
    g_string_append(out, "]\n");
}

void fp_git_append_keyed(GString *out, GString *open_section, const char *key, const char *value)
{
    const char *dot = strrchr(key, '.');
    g_autofree char *section = g_strndup(key, (size_t)(dot - key));
    if (!g_str_equal(open_section->str, section))
        append_section(out, g_string_assign(open_section, section)->str);
    fp_git_append_setting(out, dot + 1, value);
}
