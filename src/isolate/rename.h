#pragma once

/*
 * Answers one rename or link that the seccomp listener has heard of. Overlayfs without root refuses
 * to rename a folder that has a part in a lower layer, so init first rebuilds it in the upper one.
 */
void fp_rename_answer(int listener);
