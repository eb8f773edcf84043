/* libgit2, for work on buffers. It never opens a repository here. */
#pragma once

/* Call before each use. The first call takes 3.5 ms, so the server does not start with it. */
void fp_git_library_start(void);
