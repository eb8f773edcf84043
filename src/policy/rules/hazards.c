/* Where a provider does not isolate, a command acts on a real machine. These guard against slips.
 */
#include "policy/rules/finding.h"

#define DISK_WRITERS "mkfs mke2fs mkswap wipefs shred blkdiscard sgdisk sfdisk badblocks tee"
#define INSTALLERS "npm pnpm yarn bun pip pip3 pipx uv gem cargo go conda mamba micromamba composer"
#define INSTALLING "install i ci add uninstall remove rm update upgrade sync"

static const struct {
    const char *programs, *why;
} always_asked[] = {
    { "apt apt-get aptitude dpkg dnf yum rpm zypper pacman apk emerge snap flatpak brew nix-env",
      "it manages packages, and nothing isolates it" },
    { "systemctl service rc-service initctl launchctl supervisorctl",
      "it controls services, and nothing isolates it" },
    { "shutdown reboot halt poweroff init telinit kexec",
      "it stops the machine, and nothing isolates it" },
    { "pkill killall killall5", "it kills processes in bulk, and nothing isolates it" },
};

enum {
    PACKAGES = 0,
    KILLING = 3
};

bool fp_is_block_device(const char *path)
{
    static const char *const stems[] = {
        "sd",   "hd",  "vd",  "xvd",  "nvme",    "mmcblk", "md",
        "loop", "dm-", "nbd", "root", "mapper/", "disk/",  "block/"
    };
    const char *name = fp_path_below(path, "/dev");
    for (size_t i = 0; name && i < G_N_ELEMENTS(stems); i++)
        if (g_str_has_prefix(name, stems[i]))
            return true;
    return false;
}

/* The root, or all that is in it. */
static bool is_root(const char *path)
{
    return g_str_equal(path, "/") || g_str_equal(path, "/*");
}

static bool names(const fp_judge *judge, fp_words arguments, const char *prefix,
                  bool (*is_wanted)(const char *path))
{
    for (size_t i = 0; i < arguments.count; i++) {
        const char *text = arguments.at[i].written;
        if (!g_str_has_prefix(text, prefix) || !*text)
            continue;
        g_autofree char *path = fp_judge_resolve(judge, text + strlen(prefix));
        if (is_wanted(path))
            return true;
    }
    return false;
}

static fp_match find_recursion(fp_words arguments)
{
    fp_match found = FP_MISSES;
    for (size_t i = 0; i < arguments.count && !g_str_equal(arguments.at[i].value, "--"); i++) {
        const char *text = arguments.at[i].value;
        if (text[0] == '-' &&
            (text[1] == '-' ? g_str_has_prefix("--recursive", text) : !!strpbrk(text, "rR")))
            return FP_MATCHES;
        if (arguments.at[i].splits || text[0] == *FP_UNKNOWN ||
            (text[0] == '-' && !fp_is_known(text)))
            found = FP_MAY_MATCH;
    }
    return found;
}

static fp_finding find_removal(const fp_judge *judge, const char *name, fp_words arguments)
{
    bool is_rm = g_str_equal(name, "rm");
    bool deletes_found = g_str_equal(name, "find") &&
                         (fp_words_have(arguments, "-delete") || fp_words_have(arguments, "rm"));
    fp_match recursion = is_rm || fp_is_one_of(name, "chmod chown chgrp")
                             ? find_recursion(arguments)
                         : deletes_found ? FP_MATCHES
                                         : FP_MISSES;
    if (deletes_found)
        arguments.count = 1; /* its starting point */
    if (recursion == FP_MATCHES && names(judge, arguments, "", is_root))
        return (fp_finding){ FP_VERDICT_DENY, "it would wipe the whole system" };
    if (recursion == FP_MISSES || !(is_rm || deletes_found))
        return (fp_finding){ 0 };
    return (fp_finding){ FP_VERDICT_ASK_EVERY_TIME,
                         "it can remove a tree, and nothing isolates it" };
}

static bool writes_disk(const fp_judge *judge, const char *name, fp_words arguments)
{
    if (g_str_equal(name, "dd"))
        return names(judge, arguments, "of=", fp_is_block_device);
    if (g_str_equal(name, "cp"))
        return names(judge, fp_words_from(arguments, arguments.count - 1), "", fp_is_block_device);
    return (fp_is_one_of(name, DISK_WRITERS) || g_str_has_prefix(name, "mkfs.")) &&
           names(judge, arguments, "", fp_is_block_device);
}

static bool installs(const char *name, fp_words arguments)
{
    if (!fp_is_one_of(name, INSTALLERS) &&
        !(g_str_has_prefix(name, "python") && fp_words_have(arguments, "pip")))
        return false;
    for (size_t i = 0; i < arguments.count; i++)
        if (fp_is_one_of(arguments.at[i].value, INSTALLING))
            return true;
    return false;
}

fp_finding fp_find_hazard(const fp_judge *judge, fp_words words)
{
    const char *name = words.count ? fp_base_name(words.at->value) : "";
    fp_words arguments = fp_words_from(words, 1);
    if (writes_disk(judge, name, arguments))
        return (fp_finding){ FP_VERDICT_DENY, "it would overwrite a block device" };
    if (installs(name, arguments))
        return (fp_finding){ FP_VERDICT_ASK_EVERY_TIME, always_asked[PACKAGES].why };
    /* The first -1 is a signal; a later one is every process. */
    if (g_str_equal(name, "kill") && fp_words_have(fp_words_from(arguments, 1), "-1"))
        return (fp_finding){ FP_VERDICT_ASK_EVERY_TIME, always_asked[KILLING].why };
    for (size_t i = 0; i < G_N_ELEMENTS(always_asked); i++)
        if (fp_is_one_of(name, always_asked[i].programs))
            return (fp_finding){ FP_VERDICT_ASK_EVERY_TIME, always_asked[i].why };
    return find_removal(judge, name, arguments);
}
