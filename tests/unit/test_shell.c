/* What the script reader finds, against what bash runs. Only stand-ins that log are ever run. */
#include "support.h"

#include <stdbool.h>

#include "policy/shell/script.h"

typedef struct {
    GRand *random;
    int serial; /* of the commands and delimiters so far */
} generator;

#define PICK(from, choices) (choices)[g_rand_int_range((from)->random, 0, G_N_ELEMENTS(choices))]

static guint32 setting(const char *name, guint32 fallback)
{
    return g_getenv(name) ? (guint32)g_ascii_strtoull(g_getenv(name), NULL, 10) : fallback;
}

static char *simple_command(generator *from)
{
    static const char *const names[] = { "say",   "say",     "'say'",   "s\\ay",      "s\"a\"y",
                                         "\\say", "sa\\\ny", "A=1 say", "$'\\x73ay'", "2>err say" };
    static const char *const words[] = {
        "plain",  "-x",        "'a b'",       "\"c;d\"", "e\\ f",  "'$(say no)'", "\"\\$(say no)\"",
        "g#h",    "''",        "\"it's\"",    "'\"'",    "\\\n i", "$'j\\tk'",    "\\;",
        "l=m",    "\"n\\o\"",  "caf\u00e9",   "{}",      "done",   "2>&1",        "</dev/null",
        "'a\nb'", "\\`say\\`", "<<<'say no'", "\"|\"",   "$",      "a\\\\",       ">>out",
    };
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s %d", PICK(from, names), ++from->serial);
    for (int count = g_rand_int_range(from->random, 0, 4); count > 0; count--)
        g_string_append_printf(text, " %s", PICK(from, words));
    return g_string_free(text, FALSE);
}

static char *escape(const char *text, const char *special)
{
    GString *escaped = g_string_new(NULL);
    for (; *text; text++)
        g_string_append_printf(escaped, strchr(special, *text) ? "\\%c" : "%c", *text);
    return g_string_free(escaped, FALSE);
}

/*
 * Every command in these runs. After a %, s is a script, q one in quotes, b one in backticks,
 * c a simple command, and n the form's own number.
 */
static const char *const forms[] = {
    "%c",
    "%s; %s",
    "%s\n%s",
    "%c && %c",
    "! %c || %c",
    "%c | %c",
    "%c & wait",
    "%c # say no; '\n%c",
    "( %s )",
    "{ %s; } 2>&1",
    "if %s; then %s; fi",
    "if ! %c; then :; elif ! %c; then :; else %s; fi",
    "for x in say; do %s; done",
    "for ((i%n = 0; i%n < 1; i%n++)); do %s; done",
    "while %s; do %s; break; done",
    "case say in no | say) %s ;; esac",
    "f%n() { %s; }; f%n",
    ": $( %s )",
    ": \"a $( %s ) b\"",
    ": `%b`",
    ": ${none:-`%b`}",
    ": \"${none:-$( %s )}\"",
    ": $((1 + $( %s )0))",
    "x=$( %s )",
    "x=(a $( %s ) b)",
    "export x=\"$( %s )\"",
    "[[ -z $( %s ) ]]",
    "[ -z \"$( %s )\" ]",
    "cat <( %s )",
    "{ : <<E%n\n  it's $(%c)\nE%n\n}",
    "{ : <<E%n\n`%b`\nE%n\n}",
    "{ : <<'E%n' && %c\n$(say no) `say no`\nE%n\n}",
    "{ bash <<'E%n'\n{ %s; } </dev/null\nE%n\n}",
    "eval %q",
    "bash -ec %q",
    "env -u X Y=1 nice -n 1 timeout -s KILL 60 bash -c %q",
    "command -- stdbuf -oL nohup say %n 'a b'",
    "echo a | xargs -n 1 say %n",
    "find . -maxdepth 0 -exec say %n {} \\; -exec bash -c %q \\;",
};

static char *generate(generator *from, int depth)
{
    GString *text = g_string_new(NULL);
    int number = ++from->serial;
    for (const char *at = depth ? PICK(from, forms) : "%c"; *at; at++) {
        if (*at != '%') {
            g_string_append_c(text, *at);
            continue;
        }
        char kind = *++at;
        g_autofree char *part = kind == 'n'   ? g_strdup_printf("%d", number)
                                : kind == 'c' ? simple_command(from)
                                              : generate(from, depth - 1);
        g_autofree char *quoted = kind == 'q'   ? g_shell_quote(part)
                                  : kind == 'b' ? escape(part, "`\\$")
                                                : NULL;
        g_string_append(text, quoted ? quoted : part);
    }
    return g_string_free(text, FALSE);
}

/* Each run of a stand-in as its words joined by tabs. `folder` is where programs are found. */
static GStrv run_in_bash(const char *prelude, const char *script, const char *folder)
{
    static int runs;
    g_autofree char *here = g_get_current_dir();
    g_autofree char *log = g_strdup_printf("LOG=%s/log%d", here, ++runs);
    g_autofree char *path = g_strdup_printf("PATH=%s/bin%s", here, folder);
    g_autofree char *whole = g_strconcat(prelude, script, NULL);
    g_autofree char *out = NULL, *errors = NULL, *logged = NULL;
    assert_true(g_spawn_sync(NULL, (char *[]){ "/bin/bash", "-c", whole, NULL },
                             (char *[]){ log, path, NULL }, 0, NULL, NULL, &out, &errors, NULL,
                             NULL));
    g_file_get_contents(log + strlen("LOG="), &logged, NULL, NULL);
    return g_strsplit(logged ? logged : "", "\036", -1);
}

/* The commands as patterns for those records; NULL if there is a doubt. */
static GPtrArray *find_commands(const char *text, const char *program)
{
    g_autoptr(fp_script) script = fp_script_parse(text, strlen(text));
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < script->actions->len; i++) {
        const fp_action *action = script->actions->pdata[i];
        if (action->kind == FP_ACTION_DOUBT)
            return NULL;
        if (action->kind != FP_ACTION_COMMAND || !action->words.count ||
            (program && !g_str_equal(action->words.at->value, program)))
            continue;
        GString *pattern = g_string_new(NULL);
        for (size_t j = 0; j < action->words.count; j++) {
            const char *value = action->words.at[j].value;
            bool may_vanish = !value[strspn(value, FP_UNKNOWN)] && *value;
            g_string_append(g_string_append(pattern, j && !may_vanish ? "\t" : ""), value);
        }
        g_ptr_array_add(found, g_strdelimit(g_string_free(pattern, FALSE), FP_UNKNOWN, '*'));
    }
    return g_steal_pointer(&found);
}

/* Returns how many ran. */
static size_t assert_all_found(const char *script, GStrv ran, const GPtrArray *found)
{
    size_t count = 0;
    for (; ran[count] && ran[count + 1]; count++) {
        bool is_found = false;
        for (size_t i = 0; i < found->len; i++)
            is_found |= g_pattern_match_simple(found->pdata[i], ran[count]);
        if (!is_found)
            fail_msg("bash ran [%s], which was not found in:\n%s", ran[count], script);
    }
    return count;
}

static void finds_exactly_what_bash_runs(void **state G_GNUC_UNUSED)
{
    assert_true(g_file_set_contents(
        "say", "#!/bin/sh\nIFS='\t'; printf 'say\\t%s\\036' \"$*\" >>\"$LOG\"\n", -1, NULL));
    sh("mkdir bin && mv say bin && chmod +x bin/say");
    g_autoptr(GRand) random = g_rand_new_with_seed(setting("SEED", 1));
    guint32 rounds = setting("ROUNDS", 200), doubted = 0;
    for (guint32 round = 0; round < rounds; round++) {
        g_autofree char *script = generate(&(generator){ random }, 1 + (int)round % 3);
        g_autoptr(GPtrArray) found = find_commands(script, "say");
        doubted += !found;
        g_auto(GStrv) ran = found ? run_in_bash("", script, ":/usr/bin:/bin") : NULL;
        if (found && assert_all_found(script, ran, found) != found->len)
            fail_msg("found %u commands, but bash ran another number in:\n%s", found->len, script);
    }
    print_message("%u of %u scripts raised a doubt\n", doubted, rounds);
    assert_in_range(doubted, 0, rounds / 10);
}

/* No slash, no loop and no real program: whatever these make stays in the scratch folder. */
static const char *const scraps[] = {
    "a",     "b",        "c ",          " a ",   " b",         " ",    " ",       "\n",
    "\n",    ";",        "; ",          "&",     "|",          "&&",   "||",      "'",
    "\"",    "`",        "\\",          "\\\n",  "$",          "$(",   ")",       "(",
    "${x:-", "}",        "{ ",          "; }",   "$((",        "))",   "((",      "$[",
    "]",     "[",        "[[ ",         " ]]",   "#",          " #",   "x=",      "=",
    "<",     ">",        ">&",          "2",     "-",          "<<E",  "<<-E",    "<<'E'",
    "\nE\n", "\n\tE\n",  "E",           "<<<",   "<(",         "$'",   "$\"",     "! ",
    "@(",    ",",        "{",           "\r",    "\t",         "\\ ",  "$(a)",    "`b`",
    "'c'",   "\"$(b)\"", "if a; then ", "; fi",  "case a in ", "a) ",  ";; esac", "for x in a",
    "; do ", "; done",   "eval ",       "time ", "${x#",       "${x[",
};

static void nothing_runs_unseen_in_a_jumble(void **state G_GNUC_UNUSED)
{
    static const char prelude[] = "FUNCNEST=4; command_not_found_handle() { local IFS=$'\\t'; "
                                  "printf '%s\\036' \"$*\" >>\"$LOG\"; }\n";
    g_autoptr(GRand) random = g_rand_new_with_seed(setting("SEED", 2));
    generator from = { random };
    size_t commands = 0;
    for (guint32 round = 0; round < setting("ROUNDS", 400);) {
        g_autoptr(GString) script = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 3, 16); count > 0; count--)
            g_string_append(script, PICK(&from, scraps));
        g_autoptr(GPtrArray) found = find_commands(script->str, NULL);
        if (!found)
            continue;
        g_auto(GStrv) ran = run_in_bash(prelude, script->str, "");
        commands += assert_all_found(script->str, ran, found);
        round++;
    }
    assert_true(commands > 100);
}

static char *repeat(const char *head, const char *middle, const char *tail, size_t times)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < times; i++)
        g_string_append(text, head);
    g_string_append(text, middle);
    for (size_t i = 0; i < times; i++)
        g_string_append(text, tail);
    return g_string_free(text, FALSE);
}

static void scripts_past_a_limit_raise_a_doubt(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *head, *tail;
        size_t within, past;
    } cases[] = {
        { "a $(", ")", 10, 5000 },   { "a ${x:-", "}", 1, 5000 }, { "eval ", "", 10, 100 },
        { "env ", "", 20, 5000 },    { "a;", "", 2000, 10100 },   { "((", "", 0, 100000 },
        { " ", "", 200000, 270000 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *within = repeat(cases[i].head, "a", cases[i].tail, cases[i].within);
        g_autofree char *past = repeat(cases[i].head, "a", cases[i].tail, cases[i].past);
        g_autoptr(GPtrArray) found = find_commands(within, NULL);
        assert_non_null(found);
        assert_null(find_commands(past, NULL));
    }
}

static void a_long_delimiter_does_not_overrun_the_scanner(void **state G_GNUC_UNUSED)
{
    for (size_t length = 1005; length < 1025; length++) {
        g_autofree char *delimiter = g_strnfill(length, 'E');
        g_autofree char *script = g_strdup_printf("a <<%s\nbody\n%s\nb", delimiter, delimiter);
        g_autoptr(GPtrArray) found = find_commands(script, NULL);
        assert_true(found ? found->len == 2 : length > 1010);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(finds_exactly_what_bash_runs),
        scratch_test(nothing_runs_unseen_in_a_jumble),
        cmocka_unit_test(scripts_past_a_limit_raise_a_doubt),
        cmocka_unit_test(a_long_delimiter_does_not_overrun_the_scanner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
