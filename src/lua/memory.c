#include "lua/memory.h"

#include <malloc.h>
#include <stdint.h>

static size_t used, cap = SIZE_MAX;

void fp_memory_set_cap(size_t bytes)
{
    cap = bytes;
}

static void *resize(void *block, size_t size)
{
    size_t had = malloc_usable_size(block), others = used - had;
    if (size > had && (size > cap || others > cap - size))
        return NULL;
    void *moved = realloc(block, size);
    if (moved)
        used = others + malloc_usable_size(moved);
    return moved;
}

void *fp_memory_take(size_t size)
{
    return resize(NULL, size);
}

void fp_memory_give_back(void *block)
{
    used -= malloc_usable_size(block);
    free(block);
}

void *fp_memory_for_lua(void *context, void *block, size_t old_size, size_t size)
{
    (void)context;
    (void)old_size;
    if (size > 0)
        return resize(block, size);
    fp_memory_give_back(block);
    return NULL;
}
