/*
 * A skill file, parsed: an Agent Skills folder, a subagent file, or plain Markdown. All of it is
 * untrusted text, in UTF-8 with "\n" line ends.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define FP_SKILL_FILE "SKILL.md"

enum {
    FP_SKILL_MAX_BYTES = 1 << 20
};

typedef struct {
    char *name;
    char *description;      /* or NULL */
    char *prompt;           /* may be empty */
    GStrv tools;            /* as declared; NULL if it declares none, which is not an empty list */
    GStrv disallowed_tools; /* this and the other vectors are never NULL */
    GStrv requirements;     /* as written: "Python 3.11", "requests>=2", "Node 20" */
    GStrv install_lines;    /* found in its prose, such as "pip install rich"; only suggestions */
    GStrv warnings;         /* what was wrong with the file, but did not stop it from loading */
    char *text;             /* the whole file */
    char *path;             /* canonical; NULL if it was parsed from text */
    char *folder;           /* if the file is a SKILL.md: its folder, which belongs to the skill */
} fp_skill;

/* `fallback_name`, which may be NULL, names a skill that does not name itself. */
fp_skill *fp_skill_parse(const char *text, size_t size, const char *fallback_name, fp_error *err);

/* A file of the host, or a folder that holds a SKILL.md. `path` is absolute. */
fp_skill *fp_skill_load(const char *path, fp_error *err);

void fp_skill_free(fp_skill *skill);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_skill, fp_skill_free)

/* {name, description, system_prompt, tools, disallowed_tools, requirements, install_lines, ...} */
json_t *fp_skill_describe(const fp_skill *skill);
