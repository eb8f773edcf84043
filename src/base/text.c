#include "base/text.h"

#include <stdbool.h>
#include <string.h>

static bool is_deceptive(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

void fp_append_printable(GString *out, const char *text, size_t size, const char *kept)
{
    for (const char *end = text + size; text < end;) {
        if (g_ascii_isprint(*text) || (*text && strchr(kept, *text))) {
            g_string_append_c(out, *text++);
            continue;
        }
        gunichar character = g_utf8_get_char_validated(text, end - text);
        if (character < 0x80 || !g_unichar_validate(character)) {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        const char *next = g_utf8_next_char(text);
        if (is_deceptive(character))
            g_string_append_printf(out, "\\u{%x}", character);
        else
            g_string_append_len(out, text, next - text);
        text = next;
    }
}

char *fp_printable(const char *text)
{
    GString *out = g_string_new(NULL);
    fp_append_printable(out, text, strlen(text), "");
    return g_string_free(out, FALSE);
}

size_t fp_whole_characters(const char *text, size_t size)
{
    for (size_t back = 1; back < 4 && back <= size; back++) {
        guchar byte = (guchar)text[size - back];
        if ((byte & 0xC0) != 0x80)
            return byte >= 0xC2 && byte <= 0xF4 && (size_t)g_utf8_skip[byte] > back ? size - back
                                                                                    : size;
    }
    return size;
}

char *fp_shell_line(char *const *words)
{
    static const char harmless[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_";
    GString *line = g_string_new(NULL);
    for (char *const *word = words; *word; word++) {
        bool plain = **word && !(*word)[strspn(*word, harmless)];
        g_autofree char *quoted = plain ? NULL : g_shell_quote(*word);
        g_string_append(g_string_append(line, word == words ? "" : " "), plain ? *word : quoted);
    }
    return g_string_free(line, FALSE);
}

enum {
    LONGEST_COMMAND = 16 << 10,
    LONGEST_COMPARED = 64,
};

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_COMPARED + 1], length = strnlen(b, LONGEST_COMPARED);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST_COMPARED; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (a[i] != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const char *fp_nearest(const char *word, const char *const *candidates)
{
    const char *nearest = NULL;
    size_t best = MAX(strlen(word) / 3, 2) + 1;
    for (; *candidates; candidates++) {
        size_t distance = edit_distance(word, *candidates);
        if (distance < best) {
            best = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

char *fp_command_abridged(const char *command)
{
    if (!command || strnlen(command, LONGEST_COMMAND + 1) <= LONGEST_COMMAND)
        return g_strdup(command);
    return g_strdup_printf("%.*s...", (int)fp_whole_characters(command, LONGEST_COMMAND), command);
}

char *fp_literal_pattern(const char *path)
{
    GString *pattern = g_string_new(NULL);
    for (; *path; path++)
        g_string_append_printf(pattern, "%s%c", strchr("*?[\\,", *path) ? "\\" : "", *path);
    return g_string_free(pattern, FALSE);
}

GStrv fp_script_argv(const char *script)
{
    if (!g_str_has_prefix(script, "#!"))
        return g_strdupv((char *[]){ "/bin/sh", "-c", (char *)script, NULL });
    g_autofree char *first_line = g_strstrip(g_strndup(script + 2, strcspn(script + 2, "\n")));
    g_auto(GStrv) interpreter = g_strsplit_set(first_line, " \t", 2);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    /* Its own interpreter needs it as a file, and /dev/shm is no part of a step or an image. */
    g_strv_builder_add_many(argv, "/bin/sh", "-c",
                            "printf %s \"$0\" > /dev/shm/script && exec \"$@\" /dev/shm/script",
                            script, NULL);
    for (char **word = interpreter; *word; word++)
        g_strv_builder_add(argv, g_strchug(*word));
    return g_strv_builder_end(argv);
}
