/* Skills, and the packages that they ask for. */
#include "base/toml.h"
#include "environments/lock.h"
#include "fuzz.h"
#include "packages/syntax.h"

#define HASH "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define INTEGRITY "sha512-" HASH "0123456789abcdef012345=="

FUZZ(skill)
{
    fuzz_bytes text = take_rest();
    g_autoptr(fp_skill) skill = fp_skill_parse(text.data, text.size, "fallback", fuzz_err);
    if (!succeeded(skill))
        return false;
    g_autoptr(json_t) description = fp_skill_describe(skill);
    g_autofree char *slug = fp_skill_slug(skill->name);
    must_be_json(description);
    MUST(g_utf8_validate(skill->prompt, -1, NULL) && g_utf8_validate(skill->name, -1, NULL));
    MUST(!strchr(slug, '/') && *slug != '.');
    return true;
}

SEEDS(skill)
{
    SEED("---\nname: a-b\ndescription: >\n  Does: a\nallowed-tools: Read, Bash(git log:*) Edit\n"
         "disallowedTools: [Write]\nrequirements:\n  - Python 3.11\n---\nBody\n");
    SEED("\xef\xbb\xbf---\r\nname: \"a\r\ndescription: When: b: c\r\ntools: &a [b, *a\r\n---\r\n");
    SEED("# Name\n\n## Description\nText\n\n## System Prompt\nBe `brief`.\n\n## Tools\n- **Read**: "
         "a\n"
         "\n## Requirements\n1. rich>=1\n\n```sh\n$ pip install rich\nnpm i left-pad\n```\n");
    SEED_BYTES("\xff\xfe#\0 \0a\0\n\0");
}

/* No line may be an option, a URL or a path to the installer. */
static void must_name_only_packages(const fp_requirements *requirements)
{
    for (size_t i = 0; i < json_array_size(requirements->python); i++) {
        const char *line = json_string_value(json_array_get(requirements->python, i));
        MUST(line && g_ascii_isalnum(*line) && !strpbrk(line, "\r\n@\\/"));
    }
    const char *name;
    json_t *range;
    json_object_foreach (requirements->npm, name, range)
        MUST(*name != '-' && *name != '.' && !strpbrk(json_string_value(range), ":/"));
    g_autofree char *encoded = fp_requirements_encode(requirements);
    g_autoptr(fp_requirements) decoded = fp_requirements_decode(encoded);
    g_autofree char *again = fp_requirements_encode(decoded);
    MUST(g_strcmp0(encoded, again) == 0);
    g_free(fp_requirements_txt(requirements));
    g_free(fp_requirements_package_json(requirements));
    g_free(fp_requirements_package_lock(requirements));
}

/* The input is a skill, and then the names and contents of the files beside it. */
FUZZ(requirements)
{
    const char *text = take_text();
    g_autoptr(fp_kit) kit = fp_kit_from_text(text, strlen(text), fuzz_err);
    while (kit && input_remains()) {
        const char *path = take_text();
        fp_bundle_put(kit->files, path, S_IFREG | 0644, g_string_new(take_text()), fuzz_err);
    }
    g_autoptr(json_t) notes = json_array();
    g_autoptr(fp_requirements) found = kit ? fp_requirements_of(kit, true, notes, fuzz_err) : NULL;
    if (succeeded(found))
        must_name_only_packages(found);
    return found;
}

SEEDS(requirements)
{
    SEED("# a\n## Requirements\n- Python 3.11+\n- Node 20\n- requests: for HTTP\n- npm:left-pad\n"
         "- an API key\n\n`pip install -U 'rich>=1'` and `npm i -D @a/b@^1`\n");
    SEED("# a", "requirements.txt",
         "# c\na[b]>=1,<2 ; python_version < '3.12' \\\n --hash=sha256:" HASH "\n");
    SEED_JSON("# a", "pyproject.toml", "[project]\nrequires-python='>=3'\ndependencies=['a==1.*']",
              "a.py", "# /// script\n# dependencies = ['b']\n# ///\n", "package.json",
              "{'dependencies': {'@a/b': '^1 || 2.x'}}");
}

FUZZ(lock)
{
    g_autoptr(fp_kit) kit = fp_kit_from_text("# a", 3, fuzz_err);
    g_autoptr(json_t) notes = json_array();
    fp_bundle_put(kit->files, "package.json", S_IFREG | 0644,
                  g_string_new("{\"dependencies\": {\"a\": \"1\"}}"), fuzz_err);
    g_autoptr(fp_requirements) declared = fp_requirements_of(kit, false, notes, fuzz_err);
    json_t *lock = take_json();
    json_object_set_new(lock, "declared", fp_requirements_describe(declared));
    g_autofree char *text = lock ? fp_json_text(lock, JSON_ENCODE_ANY) : NULL;
    fp_bundle_put(kit->files, FP_LOCK_FILE, S_IFREG | 0644, g_string_new(text), fuzz_err);
    g_autoptr(fp_requirements) locked = fp_requirements_of(kit, false, notes, fuzz_err);
    if (succeeded(locked))
        must_name_only_packages(locked);
    return locked;
}

SEEDS(lock)
{
    SEED_JSON("{'format': 1, 'python': ['a==1 --hash=sha256:" HASH "'], 'npm': {'': {},"
              "'node_modules/a': {'version': '1.0.0', 'integrity': '" INTEGRITY "',"
              "'dependencies': {'b': '^2'}, 'optional': true, 'bin': {'a': 'a.js'}}}}");
}

FUZZ(toml)
{
    fuzz_bytes text = take_rest();
    g_autoptr(json_t) document = fp_toml_parse(text.data, text.size, fuzz_err);
    if (succeeded(document))
        must_be_json(document);
    return document;
}

SEEDS(toml)
{
    SEED("a.b = [1, 2.5, inf, true, 'c', {d = \"\\u00e9\"}]\n[[e.f]]\ng = 2020-01-02T03:04:05Z\n"
         "h = \"\"\"\ni\"\"\" # c\n['j k']\nl = 03:04:05\n");
}
