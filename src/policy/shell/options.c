#include "policy/shell/options.h"

static const char *take_word(fp_options *options)
{
    if (options->operands.count == 0)
        return "";
    const fp_word *word = options->operands.at;
    options->is_unclear |= word->splits;
    options->operands = fp_words_from(options->operands, 1);
    return word->value;
}

/* `text` starts at a letter. Returns the rest of the word's letters. */
static const char *read_letter(const char *known, const char *text, fp_options *options)
{
    const char *letter = g_ascii_isalnum(*text) ? strchr(known, *text) : NULL;
    if (!letter) {
        options->is_unclear = true;
        return "";
    }
    const char **value = &options->values[(size_t)*letter];
    if (letter[1] != ':') {
        *value = "";
        return text + 1;
    }
    *value = text[1] || letter[2] == ':' ? text + 1 : take_word(options);
    return "";
}

static void read_long(const fp_option_syntax *syntax, const char *text, fp_options *options)
{
    size_t length = strcspn(text, "=");
    const char *given = text[length] ? text + length + 1 : NULL;
    for (const char *name = syntax->long_names; name && *name; name += strspn(name, " ")) {
        if (strcspn(name, "=/ ") == length && strncmp(name, text, length) == 0) {
            const char *letter =
                name[length] == '/' ? strchr(syntax->letters, name[length + 1]) : NULL;
            bool needs_value = letter ? letter[1] == ':' && letter[2] != ':' : name[length] == '=';
            const char *value = given ? given : needs_value ? take_word(options) : "";
            if (letter)
                options->values[(size_t)*letter] = value;
            return;
        }
        name += strcspn(name, " ");
    }
    options->is_unclear |= !fp_is_one_of(text, "help version");
}

void fp_options_read(const fp_option_syntax *syntax, fp_words arguments, fp_options *options)
{
    *options = (fp_options){ arguments };
    while (options->operands.count && options->operands.at->value[0] == '-') {
        const char *text = take_word(options);
        if (g_str_equal(text, "--"))
            return;
        options->is_unclear |= !text[1] && !strchr(syntax->letters, '-');
        if (text[1] == '-')
            read_long(syntax, text + 2, options);
        else
            for (text++; *text;)
                text = read_letter(syntax->letters, text, options);
    }
    options->is_unclear |= options->operands.count && options->operands.at->value[0] == *FP_UNKNOWN;
}
