#pragma once

/*
 * In a rename's unused sixth argument, this lets the call through without asking init, so that init
 * can rename too. It is no secret: a command that passes it only loses init's help.
 */
#define FP_RENAME_PASS 0x666f726bUL
