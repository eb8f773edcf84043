#include "limits/inodes.h"

typedef struct {
    dev_t device;
    ino_t inode;
} file_key;

static guint hash(gconstpointer key)
{
    return g_int64_hash(&((const file_key *)key)->inode);
}

static gboolean equal(gconstpointer a, gconstpointer b)
{
    const file_key *left = a, *right = b;
    return left->device == right->device && left->inode == right->inode;
}

GHashTable *fp_inodes_new(void)
{
    return g_hash_table_new_full(hash, equal, g_free, NULL);
}

bool fp_inodes_add(GHashTable *inodes, dev_t device, ino_t inode)
{
    file_key key = { device, inode };
    return g_hash_table_add(inodes, g_memdup2(&key, sizeof key));
}

bool fp_inodes_contain(GHashTable *inodes, dev_t device, ino_t inode)
{
    return g_hash_table_contains(inodes, &(file_key){ device, inode });
}
