/* The escapes of $'...'. */
#include "policy/shell/reader.h"

static gunichar read_digits(const char **at, int base, int most)
{
    gunichar value = 0;
    for (int digit; most-- > 0 && (digit = g_ascii_xdigit_value(**at)) >= 0 && digit < base; ++*at)
        value = value * (gunichar)base + (gunichar)digit;
    return value;
}

/* Moves past the escape that follows a backslash, and gives its byte. */
static char read_escape(const char **at)
{
    static const char letters[] = "abeEfnrtv\\'\"?", bytes[] = "\a\b\033\033\f\n\r\t\v\\'\"?";
    char first = **at;
    const char *letter = strchr(letters, first);
    if (letter) {
        ++*at;
        return bytes[letter - letters];
    }
    if (first >= '0' && first <= '7')
        return (char)read_digits(at, 8, 3);
    if (!strchr("xuUc", first))
        return '\\';
    ++*at;
    if (first == 'c' || !g_ascii_isxdigit(**at))
        return *FP_UNKNOWN;
    gunichar value = read_digits(at, 16, first == 'x' ? 2 : first == 'u' ? 4 : 8);
    /* What a code point becomes depends on the locale. */
    return first == 'x' || value < 0x80 ? (char)value : *FP_UNKNOWN;
}

void fp_read_ansi_string(fp_reader *in, fp_spelling *out)
{
    if (in->origin.is_other_shell)
        fp_doubt_here(in, "$' means something else to shells other than bash");
    /* A NUL ends the text, and so may an escape that is not followed here. */
    bool is_cut = false;
    for (in->at += 2; *in->at && *in->at != '\'';) {
        char byte = *in->at++;
        if (byte == '\\' && *in->at)
            byte = read_escape(&in->at);
        if (byte && !is_cut)
            fp_spell(out, byte);
        is_cut |= !byte || byte == *FP_UNKNOWN;
    }
    if (!*in->at)
        fp_doubt_here(in, "a quote is left open");
    in->at += *in->at != '\0';
}
