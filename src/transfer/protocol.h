/*
 * What the server and forkpen-files say to each other, over any two byte streams. The program does
 * one request in its working folder, the project, and exits.
 *
 *   request   the server then sends    the program answers, before DONE
 *   READ                               content
 *   WRITE     content
 *   EDIT      two contents: old, new
 *   CREATE    ENTRY and content for each file, then END
 *   LIST                               an ENTRY for each
 *   SEARCH                             a LINE for each
 *   PACK                               a tree
 *   UNPACK    a tree
 *   DESCRIBE                           a STATUS for the path, and for each entry below it
 *   MKDIR                              a STATUS
 *   MOVE      see fp_change_request    a STATUS
 *   REMOVE    the same
 *   WATCH                              END once it is watching; a STATUS for each change; no DONE
 *
 * RESOLVE, with a path, may come before the request. DONE answers with where that leads.
 *
 * Content is any number of DATA, BULK and HOLE, then END. A tree is an ENTRY, followed for a file
 * by its content, and for a folder by a tree for each entry and END. FAILED may take any frame's
 * place.
 *
 * A frame holds one of the structures below, little-endian, and then the strings named beside it.
 * Other processes in the sandbox can take the program over, so the server believes none of it.
 */
#pragma once

#include <stdint.h>

#define FP_FILES_PROTOCOL "1" /* the program's only argument */

typedef enum {
    FP_FRAME_READ = 1,
    FP_FRAME_WRITE,
    FP_FRAME_EDIT,
    FP_FRAME_CREATE,
    FP_FRAME_LIST,
    FP_FRAME_SEARCH,
    FP_FRAME_PACK,
    FP_FRAME_UNPACK,
    FP_FRAME_RESOLVE,
    FP_FRAME_DATA, /* only bytes */
    FP_FRAME_BULK, /* int64_t: this many bytes follow the frame, so that they can be spliced */
    FP_FRAME_HOLE, /* int64_t: this many zeros that take no room */
    FP_FRAME_END,
    FP_FRAME_ENTRY,
    FP_FRAME_LINE,
    FP_FRAME_DONE,
    FP_FRAME_FAILED, /* int64_t: an fp_code; the message */
    FP_FRAME_DESCRIBE,
    FP_FRAME_MKDIR,
    FP_FRAME_MOVE,
    FP_FRAME_REMOVE,
    FP_FRAME_WATCH,
    FP_FRAME_STATUS,
} fp_frame_type;

/* The path. */
typedef struct {
    int64_t offset, max_bytes;
    int64_t start_line, end_line; /* from 1, inclusive */
} fp_read_request;

typedef struct {
    int64_t size;        /* of the file */
    int64_t offset;      /* of the content in it */
    int64_t total_lines; /* -1 unless it was read from its start to its end */
    int64_t truncated;
} fp_read_done;

enum {
    FP_WRITE_WHOLE = -1,
    FP_WRITE_APPEND = -2,
};

/* The path. */
typedef struct {
    int64_t offset;     /* or one of the two above */
    int64_t executable; /* 1, 0, or -1 to leave that as it is */
} fp_write_request;

typedef struct {
    int64_t size, created;
} fp_write_done;

/* The path. */
typedef struct {
    int64_t all;
    int64_t most;   /* occurrences; with more, nothing is changed */
    int64_t binary; /* nothing about the file is taken for text */
} fp_edit_request;

enum {
    FP_EDIT_LINES_NAMED = 5
};

typedef struct {
    int64_t count;
    int64_t lines[FP_EDIT_LINES_NAMED];
} fp_edit_done;

/* For LIST and SEARCH. The path, the glob, the glob to exclude and the pattern; "" for none. */
typedef struct {
    int64_t offset, limit;
    int64_t ignored; /* also what git ignores */
    int64_t depth;   /* 0 for any */
    int64_t literal, ignore_case, context, files_only;
} fp_find_request;

/* The first path that could not be read, or "". */
typedef struct {
    int64_t more, unreadable;
} fp_find_done;

/* The name in a tree, else the path; and a link's target, or "". */
typedef struct {
    int64_t mode, size, ignored;
} fp_entry_frame;

typedef enum {
    FP_LINE_BEFORE,
    FP_LINE_MATCH,
    FP_LINE_AFTER,
} fp_line_kind;

enum {
    FP_LONGEST_LINE = 500 /* of a longer one, a part is sent */
};

/* The path and the text. */
typedef struct {
    int64_t kind, number, cut;
} fp_line_frame;

typedef enum {
    FP_NO_EVENT,
    FP_EVENT_CREATE,
    FP_EVENT_WRITE,
    FP_EVENT_REMOVE,
    FP_EVENT_RENAME, /* under its old name; the new one is created */
    FP_EVENT_CHMOD,
} fp_file_event;

/* The path; and for a link its target and where that leads, else "" twice. */
typedef struct {
    int64_t mode; /* 0 if nothing is there */
    int64_t size, modified_us;
    int64_t is_own, has_own_group;
    int64_t event;
    int64_t reached_mode; /* of what a link leads to; 0 for nothing */
} fp_status_frame;

/*
 * For MOVE and REMOVE: the path, and the destination or "". If it `asks`, the program first sends a
 * STATUS for every entry that would go, then END, and goes on once the server has sent END.
 */
typedef struct {
    int64_t asks, recursive;
} fp_change_request;

/* DESCRIBE has an int64_t, how deep to go, and the path. WATCH has whether it is recursive. */
/* MKDIR has the path. Its DONE, and REMOVE's, has an int64_t: whether anything changed. */
/* PACK has an int64_t, whether to follow a link at the top, and the path. */
/* UNPACK has the destination, and the name that the tree takes inside it if that is a folder. */
/* CREATE has the new folder's name. */
