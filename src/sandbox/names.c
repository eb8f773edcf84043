#include "sandbox/names.h"

#include <string.h>

#include "base/id.h"
#include "sandbox/arrival.h"

enum {
    LONGEST_NAME = 64,
    LONGEST_OWNER = 256,
};

int fp_name_check(const char *name, fp_error *err)
{
    fp_id id;
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-");
    if (name[length] || length > LONGEST_NAME || !g_ascii_isalnum(*name))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.80s' is not a valid name: use up to %d letters, digits, '.', '_' and "
                       "'-', starting with a letter or digit",
                       name, LONGEST_NAME);
    if (fp_id_parse(name, &id))
        return fp_fail(err, FP_INVALID_ARGS, "'%s' looks like an id; choose another name", name);
    return 0;
}

int fp_owner_name_check(const char *name, fp_error *err)
{
    size_t length = 0;
    while (name && g_ascii_isgraph(name[length]))
        length++;
    if (name && (!length || name[length] || length > LONGEST_OWNER))
        return fp_fail(
            err, FP_INVALID_ARGS,
            "a user or app is named with 1 to %d printable ASCII characters, and no space",
            LONGEST_OWNER);
    return 0;
}

static gint must_be_rare; /* atomic */

void fp_names_invent_rare(void)
{
    g_atomic_int_set(&must_be_rare, true);
}

char *fp_name_invent(unsigned attempt)
{
    static const char *const qualities[] = {
        "amber", "bold",  "brisk", "calm",  "clear", "cool",  "crisp", "deft",
        "dusky", "eager", "fair",  "fleet", "glad",  "hardy", "keen",  "kind",
        "lucky", "merry", "mild",  "neat",  "plain", "proud", "quick", "quiet",
        "rosy",  "shy",   "spry",  "sunny", "swift", "tidy",  "warm",  "wise",
    };
    static const char *const animals[] = {
        "bison", "calf", "colt",  "crane", "deer", "dove",  "duck", "elk",  "ewe",  "finch", "foal",
        "fox",   "goat", "goose", "hare",  "hen",  "heron", "ibis", "lamb", "lark", "llama", "lynx",
        "mole",  "mule", "otter", "owl",   "pony", "quail", "ram",  "swan", "wren", "yak",
    };
    const char *quality = qualities[g_random_int_range(0, G_N_ELEMENTS(qualities))];
    const char *animal = animals[g_random_int_range(0, G_N_ELEMENTS(animals))];
    if (g_atomic_int_get(&must_be_rare))
        return g_strdup_printf("%s-%s-%.8s", quality, animal, fp_id_new().text);
    if (attempt < 2)
        return g_strconcat(quality, "-", animal, NULL);
    return g_strdup_printf("%s-%s-%d", quality, animal,
                           g_random_int_range(2, 1 << MIN(attempt + 4, 30)));
}
