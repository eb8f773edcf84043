/* Finds a work tree's repository. The work tree is hostile: `apply` may have written its `.git`. */
#pragma once

/* The canonical folder that `.git` in `work_tree` is or names, or NULL. Anyone could name any. */
char *fp_repository_named(const char *work_tree);

/* The folder with the objects and refs of `git_dir`, if that points back at `work_tree`; or NULL.
 */
char *fp_repository_confirmed(const char *git_dir, const char *work_tree);
