/* Puts a file in a folder of the host whole or not at all, and leaves nothing else there. */
#pragma once

/* Syncs a file made with O_TMPFILE, and puts it in place of the absolute `path`. Sets errno. */
int fp_draft_publish(int file, const char *path);

/* Removes the draft that this entry of the scratch folder stands for, if it stands for one. */
void fp_draft_discard(const char *note);
