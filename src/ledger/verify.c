#include "ledger/verify.h"

#include <inttypes.h>
#include <string.h>

#include "ledger/retention.h"

enum {
    LONGEST_LINE = 1 << 20 /* far above any row, even with each character escaped */
};

typedef struct {
    fp_ledger_verdict *verdict;
    bool anchored;
    int64_t unexplained, first_unexplained; /* erased rows that no erasure has yet accounted for */
    bool skipped;     /* the next row did not come: it was removed, unless it turns up later */
    fp_digest before; /* the first row, if that is not row 1 */
    bool is_vouched;  /* for, by a row that says that retention dropped it */
} walk;

static walk walk_begin(fp_ledger_verdict *verdict)
{
    verdict->head = (fp_link){ 0 };
    memset(verdict->head.hash.text, '0', sizeof verdict->head.hash.text - 1);
    return (walk){ .verdict = verdict };
}

static int blame(walk *chain, int64_t row, const char *fault, const char *evidence, fp_error *err)
{
    chain->verdict->bad_row = row;
    chain->verdict->fault = fault;
    return fp_fail(err, FP_CORRUPT, "ledger row %" PRId64 " was %s: %s", row, fault, evidence);
}

static int blame_next(walk *chain, const char *fault, const char *evidence, fp_error *err)
{
    return blame(chain, chain->verdict->head.seq + 1, fault, evidence, err);
}

static bool same(const fp_digest *a, const fp_digest *b)
{
    return strcmp(a->text, b->text) == 0;
}

/* An erased entry is no more than its hash, so that nothing can be made up in its place. */
static fp_digest hash_entry(walk *chain, const GString *entry)
{
    fp_digest digest;
    size_t start = strlen(FP_ERASED_ENTRY), end = start + sizeof digest.text - 1;
    if (g_str_has_prefix(entry->str, FP_ERASURE_ENTRY))
        chain->unexplained -=
            MIN(chain->unexplained,
                (int64_t)MIN(g_ascii_strtoull(entry->str + strlen(FP_ERASURE_ENTRY), NULL, 10),
                             INT64_MAX));
    if (!g_str_has_prefix(entry->str, FP_ERASED_ENTRY) || entry->len != end + strlen("\"}"))
        return fp_sha256(entry->str, entry->len);
    chain->verdict->erased++;
    if (chain->unexplained++ == 0)
        chain->first_unexplained = chain->verdict->head.seq + 1;
    g_strlcpy(digest.text, entry->str + start, sizeof digest.text);
    return digest;
}

static int check_link(walk *chain, const fp_link *link, const GString *entry, fp_error *err)
{
    fp_link *head = &chain->verdict->head;
    if (head->seq == 0 && link->seq > 1) {
        *head = (fp_link){ link->seq - 1, .hash = link->prev };
        chain->verdict->dropped = head->seq;
        chain->before = head->hash;
        chain->anchored = g_strcmp0(chain->verdict->anchor, head->hash.text) == 0;
    }
    if (g_str_has_prefix(entry->str, FP_RETENTION_ENTRY) &&
        g_str_has_prefix(entry->str + strlen(FP_RETENTION_ENTRY), chain->before.text))
        chain->is_vouched = true;
    if (chain->skipped)
        return link->seq == head->seq + 1 ? blame_next(chain, "moved", "it comes too late", err)
                                          : 0;
    fp_digest entry_hash = hash_entry(chain, entry);
    fp_digest hash = fp_link_hash(link, &entry_hash);
    if (!same(&hash, &link->hash))
        return blame_next(chain, "changed", "it does not match its hash", err);
    if (link->seq <= head->seq)
        return blame(chain, link->seq, "moved", "it appears a second time", err);
    chain->skipped = link->seq > head->seq + 1;
    if (chain->skipped)
        return 0;
    if (!same(&link->prev, &head->hash))
        return blame(chain, MAX(head->seq, 1), "changed",
                     "its hash and the next row's link to it differ", err);
    *head = *link;
    chain->anchored |= g_strcmp0(chain->verdict->anchor, link->hash.text) == 0;
    return 0;
}

static int walk_end(walk *chain, bool complete, fp_error *err)
{
    if (chain->verdict->dropped && !chain->is_vouched)
        return blame(chain, chain->verdict->dropped, "removed",
                     "the rows begin after it, and none says that retention dropped it", err);
    if (chain->skipped)
        return blame_next(chain, "removed", "the rows go on without it", err);
    if (!complete)
        return blame_next(chain, "removed", "the end of the ledger is missing", err);
    if (chain->unexplained)
        return blame(chain, chain->first_unexplained, "changed",
                     "from it on, more rows are erased than the erasures account for", err);
    if (chain->verdict->anchor && !chain->anchored)
        return fp_fail(err, FP_CORRUPT,
                       "no row has the anchor's hash: the ledger was rewritten or cut short, "
                       "or is another one%s",
                       chain->verdict->dropped ? "; or retention dropped that row" : "");
    return 0;
}

static int check_row(void *chain, const fp_row *row, fp_error *err)
{
    return check_link(chain, &row->link, row->entry, err);
}

int fp_ledger_verify(fp_ledger_verdict *verdict, fp_error *err)
{
    walk chain = walk_begin(verdict);
    fp_link head;
    G_GNUC_UNUSED g_autoptr(GRWLockReaderLocker) paused = fp_retention_pause();
    if (fp_ledger_head(verdict->tenant, &head, err) < 0 ||
        fp_ledger_read(verdict->tenant, INT64_MIN, head.seq, check_row, &chain, err) < 0)
        return -1;
    bool complete = verdict->head.seq == head.seq;
    if (complete && !same(&verdict->head.hash, &head.hash))
        return blame(&chain, head.seq, "changed", "it is not the row that was appended", err);
    return walk_end(&chain, complete, err);
}

static bool take_digest(json_t *row, const char *key, fp_digest *digest)
{
    json_t *text = json_object_get(row, key);
    if (json_string_length(text) != sizeof digest->text - 1)
        return false;
    memcpy(digest->text, json_string_value(text), sizeof digest->text);
    return json_object_del(row, key) == 0;
}

/* 0 unless it is a whole number above 0. */
static int64_t take_count(json_t *row, const char *key)
{
    double number = json_number_value(json_object_get(row, key));
    json_object_del(row, key);
    return number >= 1 && number < 0x1p53 && number == (double)(int64_t)number ? (int64_t)number
                                                                               : 0;
}

static int check_line(walk *chain, const char *line, bool *ended, fp_error *err)
{
    g_autoptr(json_t) row =
        json_loads(line, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    int64_t format = take_count(row, "v");
    fp_link link = { .seq = take_count(row, "seq") };
    if (format > FP_LEDGER_FORMAT && chain->verdict->head.seq == 0)
        return fp_fail(err, FP_UNSUPPORTED,
                       "the export has format %" PRId64 "; use a newer forkpen", format);
    if (format != FP_LEDGER_FORMAT || !link.seq || !take_digest(row, "prev", &link.prev) ||
        !take_digest(row, "hash", &link.hash))
        return chain->skipped ? 0 : blame_next(chain, "changed", "its line is not a row", err);
    *ended = json_is_true(json_object_get(row, "last"));
    if (*ended)
        json_object_del(row, "last");
    g_autoptr(GString) entry = fp_canonical(row);
    return check_link(chain, &link, entry, err);
}

/* False at the end. A line that holds NUL or is too long comes back as one that is not JSON. */
static bool read_line(FILE *export, GString *line)
{
    int byte;
    g_string_truncate(line, 0);
    while ((byte = getc_unlocked(export)) != EOF && byte != '\n') {
        if (!byte || line->len == LONGEST_LINE) {
            g_string_assign(line, "?");
            return true;
        }
        g_string_append_c(line, (char)byte);
    }
    return byte != EOF || line->len > 0;
}

int fp_ledger_verify_export(FILE *export, fp_ledger_verdict *verdict, fp_error *err)
{
    walk chain = walk_begin(verdict);
    g_autoptr(GString) line = g_string_new(NULL);
    bool ended = false;
    while (read_line(export, line))
        if (line->str[strspn(line->str, " \r")] && check_line(&chain, line->str, &ended, err) < 0)
            return -1;
    return ferror(export) ? fp_fail_errno(err, "read the export") : walk_end(&chain, ended, err);
}
