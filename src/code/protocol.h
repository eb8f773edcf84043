/*
 * What the server and a language's driver say to each other. It takes only the three standard
 * streams, so it works wherever a command can run.
 *
 * A request comes on standard input: its size in 8 hex digits, and JSON (for bash, assignments).
 * What follows it is the code's own input. Its members are `mark`, `code`, `count` and `stays`, and
 * perhaps `folder`, `env`, `memory`, `as_script`, `files` and `fetch_files`.
 *
 * A driver's messages are JSON, and travel amid the code's output in pieces that a pipe keeps
 * whole: the mark, a letter from fp_piece, up to FP_PIECE_BYTES, and a newline. By `type`:
 *
 *   started          an interrupt will now reach the code
 *   result, error    see listener.h
 *   file             path, content
 *   done             status. With `stays` it ends the call, once it has come on both streams
 *   warm             the interpreter was forked
 *
 * The code can forge all of these, which misleads only whoever ran it.
 */
#pragma once

/* A mark is this, and an id that output will not hold by chance. */
#define FP_MARK_LEAD "\x1e"

enum {
    FP_REQUEST_DIGITS = 8,
    FP_PIECE_BYTES = 4000,
};

typedef enum {
    FP_PIECE_WHOLE = '=',
    FP_PIECE_FIRST = '<',
    FP_PIECE_NEXT = '+',
    FP_PIECE_LAST = '>',
} fp_piece;
