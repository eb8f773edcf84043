/* The format is described in git's Documentation/technical/reftable. */
#include "git/reftable.h"

#include <string.h>
#include <zlib.h>

#include "git/cursor.h"
#include "git/index_entry.h"
#include "git/refs.h"

#define MAGIC "REFT"
#define SHA256_ID "s256"

enum {
    LARGEST_STACK = 256 << 20, /* the files, and their records in memory */
    COST_OF_A_REF = 128,
    LONGEST_NAME = 2048, /* git later moves each ref into a block of the usual size */
    USUAL_BLOCK = 4096,
    LARGEST_BLOCK = (1 << 24) - 1,
    BLOCK_HEAD = 4,
    POSITIONS = 5,    /* in the footer, between a copy of the header and a checksum */
    LOG_POSITION = 3, /* among them */
    RESTART_SIZE = 3,
    KEY_ENDING = 9,       /* of a log's key: a NUL, and the update with its bits inverted */
    LARGEST_ENTRY = 4000, /* of a log, for the same reason as a name */
};

typedef enum {
    DELETED,
    PLAIN,
    PEELED,
    SYMBOLIC,
} value_type;

static void free_ref(void *ref)
{
    g_free(((fp_reftable_ref *)ref)->value);
    g_free(ref);
}

static int compare_updates(const void *a, const void *b, G_GNUC_UNUSED void *nothing)
{
    return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) -
           (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}

GHashTable *fp_reftable_logs_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_tree_unref);
}

void fp_reftable_logs_set(GHashTable *logs, const char *name, uint64_t update, char *taken_line)
{
    GTree *log = g_hash_table_lookup(logs, name);
    if (!log)
        g_hash_table_insert(logs, g_strdup(name),
                            log = g_tree_new_full(compare_updates, NULL, NULL, g_free));
    g_tree_insert(log, GSIZE_TO_POINTER(update), taken_line);
}

fp_reftable fp_reftable_new(void)
{
    return (fp_reftable){ g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_ref),
                          fp_reftable_logs_new() };
}

void fp_reftable_clear(fp_reftable *stack)
{
    g_clear_pointer(&stack->refs, g_hash_table_unref);
    g_clear_pointer(&stack->logs, g_hash_table_unref);
}

static void take_text(fp_cursor *in, size_t size, GString *text)
{
    fp_cursor bytes = fp_take(in, size);
    in->failed |= bytes.at && (text->len + size > LONGEST_NAME || memchr(bytes.at, '\0', size));
    if (!in->failed)
        g_string_append_len(text, (const char *)bytes.at, (gssize)size);
}

/* With spaces between them. */
static void take_objects(fp_cursor *in, size_t count, size_t hash_size, GString *text)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < count * hash_size; i++) {
        uint64_t byte = fp_take_number(in, 1);
        if (i == hash_size)
            g_string_append_c(text, ' ');
        g_string_append_c(text, digits[byte >> 4]);
        g_string_append_c(text, digits[byte & 15]);
    }
}

static char *take_value(fp_cursor *in, value_type type, size_t hash_size)
{
    in->failed |= type > SYMBOLIC;
    if (type == DELETED)
        return NULL;
    GString *value = g_string_new(type == SYMBOLIC ? "ref: " : "");
    if (type == SYMBOLIC)
        take_text(in, fp_take_varint(in), value);
    else
        take_objects(in, type == PEELED ? 2 : 1, hash_size, value);
    return g_string_free(value, FALSE);
}

/* Each name is given as a part of the one before it, and an ending. */
static bool add_records(fp_reftable *stack, fp_cursor in, uint64_t first_update)
{
    g_autoptr(GString) name = g_string_new(NULL);
    while (in.left > 0 && !in.failed && stack->spent <= LARGEST_STACK) {
        uint64_t shared = fp_take_varint(&in), ending = fp_take_varint(&in);
        in.failed |= shared > name->len;
        take_text(&in, ending >> 3, g_string_truncate(name, shared));
        fp_reftable_ref ref = { .update = first_update + fp_take_varint(&in) };
        ref.value = take_value(&in, ending & 7, stack->hash_size);
        g_hash_table_insert(stack->refs, g_strdup(name->str), g_memdup2(&ref, sizeof ref));
        stack->spent += name->len + COST_OF_A_REF;
    }
    return !in.failed;
}

/* `block` starts after its head. Offsets for searching end it, and then their count. */
static fp_cursor records_of(fp_cursor block)
{
    fp_cursor end = block;
    fp_take(&end, block.left - 2);
    size_t restarts = fp_take_number(&end, 2) * RESTART_SIZE;
    block.failed |= end.failed;
    return fp_take(&block, block.left - 2 - restarts);
}

static char *take_entry(fp_cursor *in, size_t hash_size)
{
    GString *line = g_string_new(NULL);
    take_objects(in, 2, hash_size, line);
    fp_cursor rest = *in;
    fp_take(in, fp_take_varint(in)); /* who */
    fp_take(in, fp_take_varint(in)); /* their address */
    fp_take_varint(in);              /* when */
    fp_take(in, 2);                  /* the time zone */
    fp_take(in, fp_take_varint(in)); /* why */
    g_autofree char *encoded = g_base64_encode(rest.at, rest.left - in->left);
    return g_string_free(g_string_append(g_string_append_c(line, ' '), encoded), FALSE);
}

static bool add_entries(fp_reftable *stack, fp_cursor in)
{
    g_autoptr(GString) key = g_string_new(NULL);
    while (in.left > 0 && !in.failed && stack->spent <= LARGEST_STACK) {
        uint64_t shared = fp_take_varint(&in), ending = fp_take_varint(&in);
        fp_cursor added = fp_take(&in, ending >> 3);
        if (in.failed || shared > key->len || (ending & 7) > PLAIN)
            return false;
        g_string_append_len(g_string_truncate(key, shared), (const char *)added.at,
                            (gssize)added.left);
        size_t name_length = strlen(key->str);
        if (name_length + KEY_ENDING != key->len)
            return false;
        fp_cursor number = { (const uint8_t *)key->str + name_length + 1, sizeof(uint64_t) };
        fp_reftable_logs_set(stack->logs, key->str, ~fp_take_number(&number, number.left),
                             (ending & 7) == DELETED ? NULL : take_entry(&in, stack->hash_size));
        stack->spent += name_length + COST_OF_A_REF;
    }
    return !in.failed;
}

/* These blocks are compressed, and have no padding. `counted` is for the first of them. */
static bool add_logs(fp_reftable *stack, fp_cursor in, size_t counted)
{
    for (; !in.failed && in.left > 0 && *in.at == 'g'; counted = 0) {
        fp_take(&in, 1);
        uLongf size = fp_take_number(&in, 3) - counted - BLOCK_HEAD;
        uLong packed = in.left;
        if (size > LARGEST_BLOCK || (stack->spent += size) > LARGEST_STACK)
            return false;
        g_autofree uint8_t *block = g_malloc(size + 1);
        if (uncompress2(block, &size, in.at, &packed) != Z_OK ||
            !add_entries(stack, records_of((fp_cursor){ block, size })))
            return false;
        fp_take(&in, packed);
    }
    return !in.failed;
}

/* `blocks` is all between the header and the footer. A position of 0 may be the first block's. */
static bool find_logs(fp_reftable *stack, fp_cursor blocks, size_t header_size)
{
    fp_cursor footer = { blocks.at + blocks.left + header_size + LOG_POSITION * sizeof(uint64_t),
                         sizeof(uint64_t) };
    uint64_t position = fp_take_number(&footer, footer.left);
    fp_take(&blocks, position ? position - header_size : 0);
    return add_logs(stack, blocks, position ? 0 : header_size);
}

bool fp_reftable_add(fp_reftable *stack, const GString *table)
{
    fp_cursor in = { (const uint8_t *)table->str, table->len };
    fp_take(&in, strlen(MAGIC));
    uint64_t version = fp_take_number(&in, 1);
    fp_take(&in, 3); /* the size of a block, whose padding is told by its zeros */
    uint64_t first_update = fp_take_number(&in, 8), last_update = fp_take_number(&in, 8);
    fp_cursor hash = fp_take(&in, version == 2 ? strlen(SHA256_ID) : 0);
    size_t hash_size =
        hash.left && !memcmp(hash.at, SHA256_ID, hash.left) ? FP_SHA256_SIZE : FP_SHA1_SIZE;
    size_t header_size = table->len - in.left;
    in = fp_take(&in, in.left - (header_size + POSITIONS * sizeof(uint64_t) + sizeof(uint32_t)));
    if (in.failed || !g_str_has_prefix(table->str, MAGIC) || version < 1 || version > 2 ||
        (stack->hash_size && stack->hash_size != hash_size))
        return false;
    stack->hash_size = hash_size;
    stack->last_update = MAX(stack->last_update, last_update);
    stack->spent += table->len + USUAL_BLOCK;
    if (!find_logs(stack, in, header_size))
        return false;
    /* The blocks of refs come first. The first one counts the header as part of its length. */
    for (size_t counted = header_size; in.left > 0 && *in.at == 'r'; counted = 0) {
        fp_take(&in, 1);
        size_t length = fp_take_number(&in, 3);
        if (!add_records(stack, records_of(fp_take(&in, length - counted - BLOCK_HEAD)),
                         first_update))
            return false;
        while (in.left > 0 && *in.at == 0)
            fp_take(&in, 1);
    }
    return stack->spent <= LARGEST_STACK;
}

/* `follows` is set in each byte but the last. */
static void append_varint(GString *out, uint64_t number, unsigned follows)
{
    if (number > 127)
        append_varint(out, (number >> 7) - 1, 128);
    fp_append_number(out, (number & 127) | follows, 1);
}

/* Those at the start of `digits`, with spaces between them. */
static void append_objects(GString *out, const char *digits, size_t length)
{
    for (size_t i = 0; i < length; i += digits[i + 2] == ' ' ? 3 : 2)
        fp_append_number(
            out, g_ascii_xdigit_value(digits[i]) * 16 + g_ascii_xdigit_value(digits[i + 1]), 1);
}

static void append_record(GString *out, const char *name, const char *value)
{
    const char *target = fp_git_ref_target(value);
    value_type type = !value ? DELETED : target ? SYMBOLIC : strchr(value, ' ') ? PEELED : PLAIN;
    append_varint(out, 0, 0);
    append_varint(out, strlen(name) << 3 | type, 0);
    g_string_append(out, name);
    append_varint(out, 0, 0);
    if (target) {
        append_varint(out, strlen(target), 0);
        g_string_append(out, target);
    }
    if (value && !target)
        append_objects(out, value, strlen(value));
}

/* Newest first. False if one is too large. */
static bool append_entries(GString *out, const char *name, GTree *log)
{
    for (GTreeNode *entry = g_tree_node_last(log); entry; entry = g_tree_node_previous(entry)) {
        const char *line = g_tree_node_value(entry), *rest = line ? strrchr(line, ' ') : NULL;
        size_t start = out->len, size = 0;
        append_varint(out, 0, 0);
        append_varint(out, (strlen(name) + KEY_ENDING) << 3 | (line ? PLAIN : DELETED), 0);
        g_string_append_c(g_string_append(out, name), '\0');
        fp_append_number(out, ~GPOINTER_TO_SIZE(g_tree_node_key(entry)), 8);
        if (rest) {
            g_autofree guchar *bytes = g_base64_decode(rest + 1, &size);
            append_objects(out, line, (size_t)(rest - line));
            g_string_append_len(out, (const char *)bytes, (gssize)size);
        }
        if (out->len - start > LARGEST_ENTRY)
            return false;
    }
    return true;
}

static void append_header(GString *out, size_t block_size, const fp_reftable_changes *table)
{
    g_string_append(out, MAGIC);
    fp_append_number(out, table->hash_size == FP_SHA1_SIZE ? 1 : 2, 1);
    fp_append_number(out, block_size, 3);
    fp_append_number(out, table->first_update, 8);
    fp_append_number(out, table->last_update, 8);
    g_string_append(out, table->hash_size == FP_SHA1_SIZE ? "" : SHA256_ID);
}

/* Writes a block's head, and ends its `records` with the one place where a search can start. */
static void frame_block(GString *out, char type, GString *records, bool is_first)
{
    size_t first_record = (is_first ? out->len : 0) + BLOCK_HEAD;
    fp_append_number(records, first_record, RESTART_SIZE);
    fp_append_number(records, 1, 2);
    g_string_append_c(out, type);
    fp_append_number(out, first_record + records->len, 3);
}

static bool append_compressed(GString *out, const GString *block)
{
    uLongf size = compressBound(block->len);
    g_autofree Bytef *packed = g_malloc(size);
    if (compress(packed, &size, (const Bytef *)block->str, block->len) != Z_OK)
        return false;
    g_string_append_len(out, (const char *)packed, (gssize)size);
    return true;
}

static void append_footer(GString *out, size_t block_size, size_t log_position,
                          const fp_reftable_changes *table)
{
    size_t footer = out->len;
    append_header(out, block_size, table);
    for (int i = 0; i < POSITIONS; i++)
        fp_append_number(out, i == LOG_POSITION ? log_position : 0, 8);
    fp_append_number(out, crc32_z(0, (const Bytef *)out->str + footer, out->len - footer), 4);
}

static GList *sorted_names(GHashTable *table)
{
    return g_list_sort(g_hash_table_get_keys(table), (GCompareFunc)strcmp);
}

/* One block of each kind, as large as it needs to be, so that it takes no padding and no index. */
GString *fp_reftable_write(GHashTable *values, const fp_reftable_changes *table)
{
    g_autoptr(GString) refs = g_string_new(NULL), logs = g_string_new(NULL);
    g_autoptr(GList) names = sorted_names(values), logged = sorted_names(table->logs);
    for (const GList *name = names; name; name = name->next)
        append_record(refs, name->data, g_hash_table_lookup(values, name->data));
    for (const GList *name = logged; name; name = name->next)
        if (!append_entries(logs, name->data, g_hash_table_lookup(table->logs, name->data)))
            return NULL;
    size_t block_size = MAX(refs->len, compressBound(logs->len)) + USUAL_BLOCK;
    if (block_size > LARGEST_BLOCK)
        return NULL;

    g_autoptr(GString) out = g_string_new(NULL);
    append_header(out, block_size, table);
    if (names) {
        frame_block(out, 'r', refs, true);
        g_string_append_len(out, refs->str, (gssize)refs->len);
    }
    size_t log_position = names && logged ? out->len : 0;
    if (logged) {
        frame_block(out, 'g', logs, !names);
        if (!append_compressed(out, logs))
            return NULL;
    }
    append_footer(out, block_size, log_position, table);
    return g_steal_pointer(&out);
}
