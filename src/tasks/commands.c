#include "tasks/commands.h"

#include "tasks/task.h"

enum {
    MOST_PLACES_TRIED = 64,
    LONGEST_TRYING_US = 2 * G_USEC_PER_SEC,
};

static const struct {
    const char *programs;
    const char *verbs; /* one of its words is one of these */
} administrative[] = {
    { "apt apt-get aptitude",
      "install reinstall remove purge autoremove autopurge update upgrade dist-upgrade "
      "full-upgrade build-dep clean autoclean" },
    { "dpkg", "-i --install -r --remove -P --purge --configure --unpack --add-architecture" },
    { "dnf yum microdnf",
      "install reinstall remove erase autoremove update upgrade downgrade groupinstall" },
    { "rpm", "-i -ivh -U -Uvh -e --install --upgrade --erase --import" },
    { "zypper", "install in remove rm update up refresh ref dist-upgrade dup patch" },
    { "pacman", "-S -Sy -Syu -Syyu -Su -R -Rs -Rns -U" },
    { "apk", "add del update upgrade fix" },
    { "snap", "install remove refresh revert" },
    { "systemctl", "start stop restart reload try-restart reload-or-restart enable disable mask "
                   "unmask daemon-reload kill" },
    { "service rc-service", "start stop restart reload force-reload" },
};

fp_script *fp_step_script(const json_t *step)
{
    const json_t *args = json_object_get(step, "args"), *text = json_object_get(args, "command");
    if (fp_member_is(step, "tool", "shell"))
        return fp_script_parse(json_string_value(text), json_string_length(text));
    g_auto(GStrv) argv = fp_json_strv(json_object_get(args, "argv"));
    return fp_member_is(step, "tool", "run") && *argv ? fp_script_of_argv(argv) : NULL;
}

const char *fp_action_program(const fp_action *action)
{
    return action->kind == FP_ACTION_COMMAND && action->words.count
               ? fp_base_name(action->words.at->value)
               : NULL;
}

bool fp_action_has_root(const fp_action *action)
{
    while (action && g_strcmp0(fp_action_program(action), "sudo") != 0)
        action = action->wrapper;
    return action != NULL;
}

bool fp_script_says_sudo(const fp_script *script)
{
    for (guint i = 0; i < script->actions->len; i++)
        if (fp_action_has_root(script->actions->pdata[i]))
            return true;
    return false;
}

static bool has_one_of(fp_words words, const char *list)
{
    for (size_t i = 1; i < words.count; i++)
        if (fp_is_one_of(words.at[i].value, list))
            return true;
    return false;
}

static bool lacks_root(const fp_action *action)
{
    const char *program = fp_action_program(action);
    if (!program || fp_action_has_root(action) ||
        has_one_of(action->words, "--user --help --dry-run --simulate"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(administrative); i++)
        if (fp_is_one_of(program, administrative[i].programs))
            return has_one_of(action->words, administrative[i].verbs);
    return false;
}

size_t fp_script_count_rootless(const fp_script *script)
{
    size_t count = 0;
    for (guint i = 0; i < script->actions->len; i++)
        count += lacks_root(script->actions->pdata[i]);
    return count;
}

static size_t count_in(const GString *text)
{
    g_autoptr(fp_script) script = fp_script_parse(text->str, text->len);
    return script->gave_up ? SIZE_MAX : fp_script_count_rootless(script);
}

/* Finds such a program's name, with the assignments before it. */
static GRegex *compile_places(void)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(administrative); i++)
        g_string_append_printf(names, "%s%s", i ? " " : "", administrative[i].programs);
    g_autofree char *pattern =
        g_strdup_printf("(?<![^\\s;&|(`'\"])(\\w+=[\\w./:-]* +){0,8}(/[\\w/]{0,32})?(%s)(?=\\s)",
                        g_strdelimit(names->str, " ", '|'));
    return g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
}

/* The parser keeps no offsets, so each likely place is tried, and kept if the parser agrees. */
static json_t *with_sudo(const char *script)
{
    static const char sudo[] = "sudo ";
    g_autoptr(GRegex) places = compile_places();
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GString) text = g_string_new(script);
    gint64 deadline = g_get_monotonic_time() + LONGEST_TRYING_US;
    size_t left = count_in(text), length = text->len;
    g_regex_match(places, script, 0, &match);
    for (int tried = 0, start; left && tried < MOST_PLACES_TRIED &&
                               g_get_monotonic_time() < deadline && g_match_info_matches(match);
         tried++, g_match_info_next(match, NULL)) {
        g_match_info_fetch_pos(match, 0, &start, NULL);
        gssize at = start + (gssize)(text->len - length);
        if (count_in(g_string_insert(text, at, sudo)) == left - 1)
            left--;
        else
            g_string_erase(text, at, strlen(sudo));
    }
    return fp_json_bytes(text->str);
}

void fp_step_add_sudo(json_t *step)
{
    json_t *args = json_object_get(step, "args");
    if (fp_member_is(step, "tool", "shell")) {
        json_object_set_new(args, "command", with_sudo(fp_member_text(args, "command")));
        return;
    }
    g_autoptr(fp_script) script = fp_step_script(step);
    if (script->actions->len && lacks_root(script->actions->pdata[0]))
        json_array_insert_new(json_object_get(args, "argv"), 0, json_string("sudo"));
}
