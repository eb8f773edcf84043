#include "git/merge.h"

#include <git2.h>
#include <string.h>

#include "git/library.h"

#define OUR_LABEL "sandbox"
#define THEIR_LABEL "host"

enum {
    SHORTEST_MARKER = 7,
    LONGEST_MARKER = 63,
};

typedef struct {
    const char *sign, *label;
} marker;

static const marker opening = { "<", " " OUR_LABEL }, middle = { "=", "" },
                    closing = { ">", " " THEIR_LABEL };

static size_t next_line(const GString *text, size_t at)
{
    const char *newline = memchr(text->str + at, '\n', text->len - at);
    return newline ? (size_t)(newline + 1 - text->str) : text->len;
}

/* How many signs the line at `at` has if it is such a marker, or 0. */
static size_t size_at(const GString *text, size_t at, const marker *kind)
{
    size_t size = strspn(text->str + at, kind->sign);
    const char *rest = text->str + at + size;
    bool is_marker = size >= SHORTEST_MARKER && size <= LONGEST_MARKER &&
                     strncmp(rest, kind->label, strlen(kind->label)) == 0 &&
                     strchr("\r\n", rest[strlen(kind->label)]);
    return is_marker ? size : 0;
}

/* A heading's underline must not pass for the middle marker. 0 if every size is taken. */
static unsigned short unused_size(const GString *ours, const GString *theirs)
{
    bool used[LONGEST_MARKER + 1] = { false };
    const GString *texts[] = { ours, theirs };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        for (size_t at = 0; at < texts[i]->len; at = next_line(texts[i], at))
            used[size_at(texts[i], at, &middle)] = true;
    for (unsigned size = SHORTEST_MARKER; size <= LONGEST_MARKER; size++)
        if (!used[size])
            return (unsigned short)size;
    return 0;
}

static git_merge_file_input input_of(const GString *text)
{
    return (git_merge_file_input){ GIT_MERGE_FILE_INPUT_VERSION, text ? text->str : "",
                                   text ? text->len : 0 };
}

GString *fp_merge_text(const GString *base, const GString *ours, const GString *theirs,
                       fp_favour favour, bool *clean)
{
    static const git_merge_file_favor_t favours[] = { GIT_MERGE_FILE_FAVOR_NORMAL,
                                                      GIT_MERGE_FILE_FAVOR_OURS,
                                                      GIT_MERGE_FILE_FAVOR_THEIRS };
    git_merge_file_options options = { .version = GIT_MERGE_FILE_OPTIONS_VERSION,
                                       .our_label = OUR_LABEL,
                                       .their_label = THEIR_LABEL,
                                       .favor = favours[favour],
                                       .marker_size = unused_size(ours, theirs) };
    git_merge_file_input inputs[] = { input_of(base), input_of(ours), input_of(theirs) };
    git_merge_file_result result = { 0 };
    fp_git_library_start();
    /* With no base, an empty side would pass for one that is unchanged. */
    if (!options.marker_size || (!base && (ours->len == 0 || theirs->len == 0)) ||
        git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], &options) < 0)
        return NULL;
    GString *merged = g_string_new_len(result.ptr, (gssize)result.len);
    *clean = result.automergeable;
    git_merge_file_result_free(&result);
    return merged;
}

/* Where the first such marker starts, from the line at `at` on; or the text's end. 0 is any size.
 */
static size_t find_marker(const GString *text, size_t at, const marker *kind, size_t size)
{
    for (; at < text->len; at = next_line(text, at)) {
        size_t found = size_at(text, at, kind);
        if (found && (!size || found == size))
            break;
    }
    return at;
}

bool fp_has_markers(const GString *text)
{
    return find_marker(text, 0, &opening, 0) < text->len ||
           find_marker(text, 0, &closing, 0) < text->len;
}

void fp_resolve_markers(GString *text, fp_favour favour)
{
    g_autoptr(GString) kept = g_string_new(NULL);
    size_t done = 0;
    while (favour != FP_FAVOUR_NEITHER) {
        size_t first = find_marker(text, done, &opening, 0), size = size_at(text, first, &opening);
        size_t second = find_marker(text, first, &middle, size);
        size_t third = find_marker(text, second, &closing, size);
        if (third == text->len)
            break;
        size_t from = next_line(text, favour == FP_FAVOUR_OURS ? first : second);
        size_t to = favour == FP_FAVOUR_OURS ? second : third;
        g_string_append_len(kept, text->str + done, (gssize)(first - done));
        g_string_append_len(kept, text->str + from, (gssize)(to - from));
        done = next_line(text, third);
    }
    g_string_prepend_len(g_string_erase(text, 0, (gssize)done), kept->str, (gssize)kept->len);
}
