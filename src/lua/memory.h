/* One cap on all that Lua and the JSON library allocate. */
#pragma once

#include <stddef.h>

void fp_memory_set_cap(size_t bytes);

/* A lua_Alloc. */
void *fp_memory_for_lua(void *context, void *block, size_t old_size, size_t size);

/* For jansson. */
void *fp_memory_take(size_t size);
void fp_memory_give_back(void *block);
