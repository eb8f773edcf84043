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
    LARGEST_STACK = 256 << 20, /* the files, and their refs in memory */
    COST_OF_A_REF = 128,
    LONGEST_NAME = 2048, /* git later moves each ref into a block of the usual size */
    USUAL_BLOCK = 4096,
    LARGEST_BLOCK = (1 << 24) - 1,
    BLOCK_HEAD = 4,
    POSITIONS = 5, /* in the footer, between a copy of the header and a checksum */
    RESTART_SIZE = 3,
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

fp_reftable fp_reftable_new(void)
{
    return (fp_reftable){ g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_ref) };
}

void fp_reftable_clear(fp_reftable *stack)
{
    g_clear_pointer(&stack->refs, g_hash_table_unref);
}

static void take_text(fp_cursor *in, size_t size, GString *text)
{
    fp_cursor bytes = fp_take(in, size);
    in->failed |= bytes.at && (text->len + size > LONGEST_NAME || memchr(bytes.at, '\0', size));
    if (!in->failed)
        g_string_append_len(text, (const char *)bytes.at, (gssize)size);
}

static char *take_value(fp_cursor *in, value_type type, size_t hash_size)
{
    in->failed |= type > SYMBOLIC;
    if (type == DELETED)
        return NULL;
    GString *value = g_string_new(type == SYMBOLIC ? "ref: " : "");
    if (type == SYMBOLIC)
        take_text(in, fp_take_varint(in), value);
    for (size_t i = 0; type < SYMBOLIC && i < type * hash_size; i++)
        g_string_append_printf(value, "%s%02x", i == hash_size ? " " : "",
                               (unsigned)fp_take_number(in, 1));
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
    for (const char *digits = value && !target ? value : ""; *digits;
         digits += digits[2] == ' ' ? 3 : 2)
        fp_append_number(out,
                         g_ascii_xdigit_value(digits[0]) * 16 + g_ascii_xdigit_value(digits[1]), 1);
}

static void append_header(GString *out, size_t block_size, uint64_t update, size_t hash_size)
{
    g_string_append(out, MAGIC);
    fp_append_number(out, hash_size == FP_SHA1_SIZE ? 1 : 2, 1);
    fp_append_number(out, block_size, 3);
    fp_append_number(out, update, 8);
    fp_append_number(out, update, 8);
    g_string_append(out, hash_size == FP_SHA1_SIZE ? "" : SHA256_ID);
}

/* One block, as large as it needs to be, so that it takes no padding and no index. */
GString *fp_reftable_write(GHashTable *values, uint64_t update, size_t hash_size)
{
    g_autoptr(GString) records = g_string_new(NULL);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(values), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        append_record(records, name->data, g_hash_table_lookup(values, name->data));
    size_t block_size = records->len + USUAL_BLOCK;
    if (block_size > LARGEST_BLOCK)
        return NULL;

    GString *out = g_string_new(NULL);
    append_header(out, block_size, update, hash_size);
    size_t first_record = out->len + BLOCK_HEAD;
    g_string_append_c(out, 'r');
    fp_append_number(out, first_record + records->len + RESTART_SIZE + 2, 3);
    g_string_append_len(out, records->str, (gssize)records->len);
    fp_append_number(out, first_record, RESTART_SIZE);
    fp_append_number(out, 1, 2);

    size_t footer = out->len;
    append_header(out, block_size, update, hash_size);
    for (int i = 0; i < POSITIONS; i++)
        fp_append_number(out, 0, 8);
    fp_append_number(out, crc32_z(0, (const Bytef *)out->str + footer, out->len - footer), 4);
    return out;
}
