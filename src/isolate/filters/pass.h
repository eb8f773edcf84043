#pragma once

/*
 * In a call's unused sixth argument, this lets it through to the kernel where a filter would have
 * asked init or answered for it. It is no secret: a command that passes it only loses that help.
 */
#define FP_PASS 0x666f726bUL
