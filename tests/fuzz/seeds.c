#include "runner.h"

static GPtrArray *seeds;
static GString *seed;

static void free_seed(void *text)
{
    g_string_free(text, TRUE);
}

GPtrArray *fuzz_seeds(const fuzz_target *target)
{
    seeds = g_ptr_array_new_with_free_func(free_seed);
    target->sow();
    return g_steal_pointer(&seeds);
}

void begin_seed(void)
{
    g_ptr_array_add(seeds, seed = g_string_new(NULL));
}

void put_bytes(const void *data, size_t size)
{
    g_string_append_len(seed, data, (gssize)size);
}

void drop_last_byte(void)
{
    g_string_truncate(seed, seed->len - 1);
}

void put_texts(bool is_json, const char *const *texts)
{
    for (; *texts; texts++) {
        g_autofree char *text = g_strdelimit(g_strdup(*texts), is_json ? "'" : "", '"');
        put_bytes(text, strlen(text) + 1);
    }
}

void put_frame(uint32_t type, const void *head, size_t size, const char *tail, size_t tail_size)
{
    PUT_VALUE((uint32_t[]){ type, (uint32_t)(size + tail_size) });
    put_bytes(head, size);
    put_bytes(tail, tail_size);
}
