#include "git/merge.h"

#include <git2.h>
#include <string.h>

#include "git/library.h"

#define OUR_LABEL "sandbox"
#define THEIR_LABEL "host"

static const char opening[] = "<<<<<<< " OUR_LABEL,
                  middle[] = "=======", closing[] = ">>>>>>> " THEIR_LABEL;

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
    git_merge_file_input inputs[] = { input_of(base), input_of(ours), input_of(theirs) };
    git_merge_file_options options = { .version = GIT_MERGE_FILE_OPTIONS_VERSION,
                                       .our_label = OUR_LABEL,
                                       .their_label = THEIR_LABEL,
                                       .favor = favours[favour] };
    git_merge_file_result result = { 0 };
    fp_git_library_start();
    /* With no base, an empty side would pass for one that is unchanged. */
    if ((!base && (ours->len == 0 || theirs->len == 0)) ||
        git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], &options) < 0)
        return NULL;
    GString *merged = g_string_new_len(result.ptr, (gssize)result.len);
    *clean = result.automergeable;
    git_merge_file_result_free(&result);
    return merged;
}

static size_t next_line(const GString *text, size_t at)
{
    const char *newline = memchr(text->str + at, '\n', text->len - at);
    return newline ? (size_t)(newline + 1 - text->str) : text->len;
}

/* Where the first line that is `marker` starts, from the line at `at` on; or the text's end. */
static size_t find_marker(const GString *text, size_t at, const char *marker)
{
    size_t length = strlen(marker);
    while (at < text->len && (strncmp(text->str + at, marker, length) != 0 ||
                              !strchr("\r\n", text->str[at + length])))
        at = next_line(text, at);
    return at;
}

bool fp_has_markers(const GString *text)
{
    return find_marker(text, 0, opening) < text->len || find_marker(text, 0, closing) < text->len;
}

void fp_resolve_markers(GString *text, fp_favour favour)
{
    g_autoptr(GString) kept = g_string_new(NULL);
    size_t done = 0;
    while (favour != FP_FAVOUR_NEITHER) {
        size_t first = find_marker(text, done, opening), second = find_marker(text, first, middle);
        size_t third = find_marker(text, second, closing);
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
