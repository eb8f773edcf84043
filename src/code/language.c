#include "code/language.h"

#include "base/programs.h"
#include "code/drivers.h"
#include "code/protocol.h"

#define WORDS(...)        \
    (const char *const[]) \
    {                     \
        __VA_ARGS__, NULL \
    }

static char *encode_json(json_t *request)
{
    return fp_json_text(request, JSON_COMPACT);
}

static void assign(GString *script, const char *prefix, const char *name, const char *value)
{
    g_autofree char *quoted = g_shell_quote(value ? value : "");
    g_string_append_printf(script, "%s%s=%s ", prefix, name, quoted);
}

static char *encode_assignments(json_t *request)
{
    const char *name;
    json_t *value;
    GString *script = g_string_new(NULL);
    g_autoptr(GString) variables = g_string_new(NULL);
    /* Bash has no other variables. */
    json_object_foreach (json_object_get(request, "env"), name, value)
        if (!g_ascii_isdigit(*name) &&
            !name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")])
            assign(variables, "", name, json_string_value(value));
    assign(script, "__forkpen_", "env", variables->str);
    for (const char *const *member = WORDS("mark", "code", "folder"); *member; member++)
        assign(script, "__forkpen_", *member, json_string_value(json_object_get(request, *member)));
    return g_string_free(script, FALSE);
}

const fp_language fp_python = { "python", "python3",
                                WORDS("python3", "-X", "utf8", "-c", fp_driver_python),
                                .encode = encode_json };

/* Node cannot move its own standard input out of the code's way. */
const fp_language fp_javascript = {
    "javascript", "node", WORDS("node", "-e", fp_driver_node),
    WORDS("sh", "-c", "exec node -e \"$0\" stays 3<&0 </dev/null", fp_driver_node), encode_json
};

const fp_language fp_bash = { "bash", "bash", WORDS("bash", "-c", fp_driver_bash),
                              WORDS("bash", "-c", fp_driver_bash, "bash", "stays"),
                              encode_assignments };

const fp_language fp_lua = { "lua", FP_LUA_PROGRAM, WORDS(FP_LUA_PROGRAM, "calls"),
                             .encode = encode_json };

const fp_language fp_lua_alone = { "lua_eval", FP_LUA_PROGRAM, WORDS(FP_LUA_PROGRAM),
                                   .encode = encode_json };

const char *const fp_language_names[] = { "python", "javascript", "bash", "lua", NULL };

const fp_language *fp_language_named(const char *name)
{
    static const fp_language *const all[] = { &fp_python, &fp_javascript, &fp_bash, &fp_lua,
                                              &fp_lua_alone };
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (g_strcmp0(name, all[i]->name) == 0)
            return all[i];
    return NULL;
}

GStrv fp_language_command(const fp_language *language, bool stays)
{
    return g_strdupv((char **)(stays && language->staying ? language->staying : language->command));
}

GString *fp_language_request(const fp_language *language, json_t *request)
{
    g_autofree char *body = language->encode(request);
    GString *framed = g_string_new(NULL);
    g_string_printf(framed, "%0*zx", FP_REQUEST_DIGITS, strlen(body));
    return g_string_append(framed, body);
}
