/* Text that is safe to show to a person. */
#pragma once

#include <glib.h>

/*
 * Appends `size` bytes with everything that could steer a terminal or mislead a reader written as
 * an escape: controls, direction overrides, invisible characters and bytes that are not UTF-8.
 * The ASCII controls listed in `kept` pass through.
 */
void fp_append_printable(GString *out, const char *text, size_t size, const char *kept);

/* The same for one line. */
char *fp_printable(const char *text);

/* The size without a last UTF-8 character that later bytes may yet complete. */
size_t fp_whole_characters(const char *text, size_t size);

/* A command as steps and jobs keep it, since they are listed by the thousand: 16 KiB and "...". */
char *fp_command_abridged(const char *command);

/* Words as a line that a shell would split into them again. */
char *fp_shell_line(char *const *words);

/* The candidate that `word` is most likely a typo of, or NULL. */
const char *fp_nearest(const char *word, const char *const *candidates);

/* The glob that matches just this path. */
char *fp_literal_pattern(const char *path);

/* The arguments that run a script in a sandbox: by its #! line if it has one, else with `sh`. */
GStrv fp_script_argv(const char *script);
