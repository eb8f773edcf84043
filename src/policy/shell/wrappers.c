/* Commands that run other commands: env, sudo, xargs, find -exec, eval, sh -c and their kin. */
#include "policy/shell/options.h"
#include "policy/shell/reader.h"

#define BASH "bash rbash"
#define OTHER_SHELLS "sh dash ash ksh mksh zsh"
#define UNREADABLE "fish csh tcsh parallel runuser sg fc"
#define INTERPRETERS "python python2 python3 node deno perl ruby php lua sqlite3 psql mysql"
#define STANDARD_INPUT "- /dev/stdin /dev/fd/0 /proc/self/fd/0"

typedef struct wrapper wrapper;

typedef struct {
    fp_action *action;
    fp_origin inner; /* for what it runs */
    fp_input *input;
    fp_options options;
} call;

enum {
    TRANSPARENT = 1,
    NEEDS_EXACT_RULE = 2,
    TAKES_ASSIGNMENTS = 4,
    STARTS_SHELL = 8,   /* when it is given no command */
    TAKES_OPERAND = 16, /* one, before the command */
};

struct wrapper {
    const char *name;
    fp_option_syntax syntax;
    int traits;
    void (*follow)(call *outer); /* NULL: the operands are a command */
};

static void doubt(const call *outer, const char *why)
{
    fp_add_doubt(&outer->inner, outer->action->words.at->written, why);
}

static void run_script(call *outer, const char *text)
{
    if (!fp_is_known(text))
        doubt(outer, "its script is put together as it runs");
    fp_read_script(outer->inner, text);
}

static void run_in_sh(call *outer, const char *text)
{
    outer->inner.is_other_shell = true;
    run_script(outer, text);
}

static void run_input(call *outer)
{
    outer->inner.in_document = true;
    if (!outer->input)
        doubt(outer, "it reads its script from standard input");
    else if (outer->input->text)
        run_script(outer, outer->input->text);
    else
        outer->input->runner = outer->inner;
}

static void run_words(call *outer, fp_words words)
{
    if (words.count)
        fp_add_command(outer->inner, (fp_words){ 0 }, words, outer->input);
}

static void follow_eval(call *outer)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < outer->options.operands.count; i++)
        g_string_append_printf(text, "%s%s", i ? " " : "", outer->options.operands.at[i].value);
    run_script(outer, text->str);
}

static void follow_watch(call *outer)
{
    outer->inner.is_other_shell = true;
    if (outer->options.values['x'])
        run_words(outer, outer->options.operands);
    else
        follow_eval(outer);
}

static void follow_trap(call *outer)
{
    fp_words operands = outer->options.operands;
    if (operands.count > 1 && !g_str_equal(outer->action->words.at[1].value, "-"))
        run_script(outer, operands.at->value);
}

/* An alias is judged where it is defined, as if with any arguments. */
static void follow_alias(call *outer)
{
    for (size_t i = 0; i < outer->options.operands.count; i++) {
        const char *equals = strpbrk(outer->options.operands.at[i].value, "=" FP_UNKNOWN);
        g_autofree char *text = equals ? g_strconcat(equals + (*equals == '='), " $@", NULL) : NULL;
        if (text)
            run_script(outer, text);
    }
}

static void follow_command(call *outer)
{
    if (!outer->options.values['v'] && !outer->options.values['V'])
        run_words(outer, outer->options.operands);
}

/* su and script take -c wherever it stands, and start a shell without it. */
static void follow_dash_c(call *outer)
{
    fp_words rest = fp_words_from(outer->options.operands, 1);
    const char *text = outer->options.values['c'];
    if (rest.count == 2 && fp_is_one_of(rest.at->value, "-c --command"))
        text = rest.at[1].value;
    else if (rest.count)
        doubt(outer, "its options hide which command it runs");
    outer->inner.is_other_shell = true;
    if (text)
        run_script(outer, text);
    else
        run_input(outer);
}

static void follow_flock(call *outer)
{
    fp_words command = outer->options.operands;
    if (command.count > 1 && fp_is_one_of(command.at->value, "-c --command"))
        run_in_sh(outer, command.at[1].value);
    else
        run_words(outer, command);
}

/* A copy with an unknown wherever `mark` stands, or, without one, at the end. */
static fp_words with_unknowns(fp_script *script, fp_words words, const char *mark)
{
    fp_word *copy = fp_script_keep(script, g_new(fp_word, words.count + 1));
    for (size_t i = 0; i < words.count; i++) {
        copy[i] = words.at[i];
        if (!mark || !strstr(copy[i].value, mark))
            continue;
        g_auto(GStrv) parts = g_strsplit(copy[i].value, mark, -1);
        if (!copy[i].source)
            copy[i].source = fp_script_keep(script, g_strjoinv("<input>", parts));
        copy[i].value = fp_script_keep(script, g_strjoinv(FP_UNKNOWN, parts));
    }
    copy[words.count] = (fp_word){ FP_UNKNOWN, "<input>", "<input>", .splits = true };
    return (fp_words){ copy, words.count + !mark };
}

static void follow_xargs(call *outer)
{
    const char **values = outer->options.values, *mark = values['I'] ? values['I'] : values['i'];
    if (mark && !fp_is_known(mark))
        doubt(outer, "its options hide which command it runs");
    outer->input = NULL;
    if (outer->options.operands.count)
        run_words(outer, with_unknowns(outer->inner.script, outer->options.operands,
                                       mark && !*mark ? "{}" : mark));
}

static bool ends_find_command(const fp_word *word)
{
    return g_str_equal(word->value, ";") ||
           (g_str_equal(word->value, "+") && g_str_equal(word[-1].value, "{}"));
}

static void follow_find(call *outer)
{
    fp_words words = outer->action->words;
    bool splits = false;
    for (size_t i = 1; i < words.count; i++)
        splits |= words.at[i].splits;
    if (splits)
        doubt(outer, "an unquoted expansion could add -exec or -delete");
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.at[i].value;
        bool runs = fp_is_one_of(word, "-exec -execdir -ok -okdir");
        outer->action->needs_exact_rule |=
            runs || fp_is_one_of(word, "-delete -fls -fprint -fprint0 -fprintf");
        if (!runs)
            continue;
        outer->inner.script->changes_folder |= g_str_has_suffix(word, "dir");
        size_t first = ++i;
        while (i < words.count && !ends_find_command(&words.at[i]))
            i++;
        run_words(outer, with_unknowns(outer->inner.script,
                                       (fp_words){ words.at + first, i - first }, "{}"));
    }
}

/* A shell's options are not getopt's: they may start with +, and -o takes the next word. */
static fp_words read_shell_options(call *outer)
{
    fp_words words = outer->action->words;
    size_t next = 1;
    while (next < words.count && strspn(words.at[next].value, "-+")) {
        const char *text = words.at[next++].value;
        if (fp_is_one_of(text, "- --"))
            break;
        if (fp_is_one_of(text, "--rcfile --init-file"))
            next++, outer->options.is_unclear = true;
        for (const char *letter = text + 1; text[1] != '-' && *letter; letter++) {
            next += *letter == 'o' || *letter == 'O';
            outer->options.values[*letter & 0x7f] = "";
        }
    }
    for (size_t i = 1; i <= next && i < words.count; i++)
        outer->options.is_unclear |=
            words.at[i].splits || (i < next && !fp_is_known(words.at[i].value));
    return fp_words_from(words, next);
}

static void run_file(call *outer, const fp_word *file)
{
    if (fp_is_one_of(file->value, STANDARD_INPUT))
        run_input(outer);
    else if (file->value[0] == *FP_UNKNOWN)
        doubt(outer, "its script is chosen as it runs");
}

static void follow_shell(call *outer)
{
    fp_words words = outer->action->words, operands = read_shell_options(outer);
    const char **values = outer->options.values;
    outer->inner.is_other_shell = !fp_is_one_of(fp_base_name(words.at->value), BASH);
    if (values['c'] && operands.count)
        run_script(outer, operands.at->value);
    else if (operands.count && !values['s'])
        run_file(outer, operands.at);
    else if (words.count != 2 || !fp_is_one_of(words.at[1].value, "--version --help"))
        run_input(outer);
}

static void follow_source(call *outer)
{
    fp_words operands = outer->options.operands;
    outer->inner.script->changes_folder = true;
    if (operands.count)
        run_file(outer, operands.at);
}

static void follow_nothing(call *outer G_GNUC_UNUSED)
{
}

/* An option that is left out here, such as `env -S` or `hash -p`, raises a doubt. */
static const wrapper wrappers[] = {
    { BASH " " OTHER_SHELLS, { 0 }, TRANSPARENT, follow_shell },
    { "find", { 0 }, 0, follow_find },
    { "eval", { "" }, TRANSPARENT, follow_eval },
    { "source .", { "" }, 0, follow_source },
    { "trap", { "-lp" }, 0, follow_trap },
    { "alias", { "p" }, 0, follow_alias },
    { "hash", { "rdtl" }, 0, follow_nothing },
    { "mapfile readarray", { "d:n:O:s:tu:" }, 0, follow_nothing },
    { "command", { "pvV" }, TRANSPARENT, follow_command },
    { "builtin noglob nohup busybox", { "" }, TRANSPARENT },
    { "coproc", { "" }, TRANSPARENT | TAKES_ASSIGNMENTS },
    { "exec", { "cla:" }, TRANSPARENT },
    { "time", { "pvqf:", "portability verbose quiet format/f" }, TRANSPARENT | TAKES_ASSIGNMENTS },
    { "env",
      { "-i0vu:C:", "ignore-environment null debug unset/u chdir/C" },
      TRANSPARENT | TAKES_ASSIGNMENTS },
    { "nice", { "n:0123456789", "adjustment/n" }, TRANSPARENT },
    { "stdbuf", { "i:o:e:", "input/i output/o error/e" }, TRANSPARENT },
    { "timeout",
      { "k:s:vfp", "kill-after/k signal/s verbose foreground preserve-status" },
      TRANSPARENT | TAKES_OPERAND },
    { "xargs",
      { "0rtpxoa:d:E:e::I:i::L:l::n:P:s:",
        "null no-run-if-empty verbose exit arg-file/a delimiter/d replace/i max-lines/l "
        "max-args/n max-procs/P max-chars/s" },
      TRANSPARENT,
      follow_xargs },
    { "sudo",
      { "AbBEHkKlnNPSvVisC:D:g:p:R:T:u:U:",
        "preserve-env non-interactive set-home stdin login/i shell/s chdir/D group/g user/u" },
      TAKES_ASSIGNMENTS },
    { "doas", { "nsu:" } },
    { "pkexec", { "", "user=" }, STARTS_SHELL },
    { "su", { "-lmpc:s:", "login command/c shell/s" }, 0, follow_dash_c },
    { "script", { "qefac:", "quiet return command/c" }, 0, follow_dash_c },
    { "chroot", { "", "userspec= groups=" }, STARTS_SHELL | TAKES_OPERAND },
    { "unshare", { "muinpUCTfrc", "mount net pid user fork map-root-user" }, STARTS_SHELL },
    { "nsenter", { "amuinpUCTt:", "all target/t" }, STARTS_SHELL },
    { "setpriv", { "", "reuid= regid= groups= clear-groups init-groups no-new-privs" } },
    { "strace ltrace", { "cfqrtTvyCe:o:p:s:" } },
    { "taskset", { "ac", "cpu-list" }, TAKES_OPERAND },
    { "chrt", { "bfior" }, TAKES_OPERAND },
    { "setsid", { "cfw", "ctty fork wait" }, NEEDS_EXACT_RULE },
    { "ionice", { "tc:n:", "class/c classdata/n" }, NEEDS_EXACT_RULE },
    { "flock",
      { "sxeunoFw:E:", "shared exclusive nonblock close timeout/w wait/w" },
      NEEDS_EXACT_RULE | TAKES_OPERAND,
      follow_flock },
    { "watch",
      { "bcegptxd::n:", "color differences/d interval/n no-title exec/x" },
      NEEDS_EXACT_RULE,
      follow_watch },
};

/* `sudo -s` joins its words for a shell, which loses an empty one and expands each $. */
static bool shell_would_change(fp_words words)
{
    for (size_t i = 0; i < words.count; i++)
        if (!*words.at[i].value || strchr(words.at[i].value, '$'))
            return true;
    return false;
}

static void follow_operands(call *outer, const wrapper *kind)
{
    fp_words words = outer->options.operands, assignments = { words.at };
    const char **values = outer->options.values;
    while (kind->traits & TAKES_ASSIGNMENTS && assignments.count < words.count &&
           strchr(words.at[assignments.count].value, '=')) {
        const fp_word *word = &words.at[assignments.count++];
        outer->options.is_unclear |= word->splits || !fp_assignment_length(word->value);
    }
    words = fp_words_from(words, assignments.count);
    bool has_shell_option = fp_is_one_of(kind->name, "sudo doas") && (values['s'] || values['i']);
    /* sudo goes on reading options after a variable. */
    outer->options.is_unclear |= assignments.count && words.count && *words.at->value == '-';
    outer->options.is_unclear |= has_shell_option && shell_would_change(words);
    outer->inner.script->changes_folder |=
        values['R'] || values['C'] || values['D'] || has_shell_option;
    if (words.count)
        fp_add_command(outer->inner, assignments, words, outer->input);
    else if (kind->traits & STARTS_SHELL || has_shell_option)
        run_input(outer);
}

static void follow(call *outer, const wrapper *kind)
{
    fp_action *action = outer->action;
    fp_options *options = &outer->options;
    const GPtrArray *actions = outer->inner.script->actions;
    size_t before = actions->len;
    if (kind->syntax.letters)
        fp_options_read(&kind->syntax, fp_words_from(action->words, 1), options);
    if (kind->traits & TAKES_OPERAND && options->operands.count) {
        options->is_unclear |= options->operands.at->splits;
        options->operands = fp_words_from(options->operands, 1);
    }
    if (kind->follow)
        kind->follow(outer);
    else
        follow_operands(outer, kind);
    if (options->is_unclear)
        doubt(outer, "its options hide which command it runs");
    bool runs_something =
        actions->len > before || (outer->input && outer->input->runner.wrapper == action);
    action->is_transparent = kind->traits & TRANSPARENT && runs_something &&
                             !strchr(fp_system_name(action->words.at->value), '/');
    action->needs_exact_rule |= kind->traits & NEEDS_EXACT_RULE;
}

static const char *doubt_about_program(const char *program)
{
    if (!fp_is_known(program))
        return "the program is chosen as it runs";
    /* The grammar lost a compound command, as it does after `time`; or bash reads a[1 + 2]=x. */
    if (fp_is_one_of(program, FP_RESERVED_WORDS " [[") || (*program && strchr(program + 1, '[')))
        return "it cannot be read as a shell script";
    return fp_is_one_of(fp_base_name(program), UNREADABLE) ? "it runs commands in its own syntax"
                                                           : NULL;
}

void fp_add_command(fp_origin origin, fp_words assignments, fp_words words, fp_input *input)
{
    if (!fp_may_go_on(&origin))
        return;
    const char *program = words.count ? words.at->value : "", *name = fp_base_name(program);
    const char *why = doubt_about_program(program);
    if (why)
        fp_add_doubt(&origin, words.at->written, why);
    origin.depth++;
    if (fp_is_one_of(program, FP_RESERVED_WORDS) && words.count > 1) {
        fp_add_command(origin, assignments, fp_words_from(words, 1), input);
        return;
    }
    fp_action *action = fp_add_action(&origin, FP_ACTION_COMMAND, words);
    action->assignments = assignments;
    action->is_one_off |= fp_is_one_of(name, INTERPRETERS) &&
                          (input || words.count == 1 || fp_words_have(words, "-"));
    origin.script->changes_folder |= fp_is_one_of(program, "cd pushd popd chroot su");
    origin.wrapper = action;
    for (size_t i = 0; i < G_N_ELEMENTS(wrappers); i++)
        if (fp_is_one_of(name, wrappers[i].name))
            follow(&(call){ action, origin, input }, &wrappers[i]);
}
