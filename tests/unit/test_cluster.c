#include "support.h"

#include <stdbool.h>

#include "cluster/tables.h"

enum {
    MEMBERS = 3,
    STEPS = 400,
};

typedef struct {
    json_t *base, *ours;
} member;

static json_t *tokens_of(json_t *copy)
{
    return json_object_get(copy, "tokens");
}

static void synchronize(member *self, json_t **bucket)
{
    json_t *merged = fp_tables_merge(self->base, self->ours, *bucket);
    json_decref(*bucket);
    json_decref(self->base);
    json_decref(self->ours);
    *bucket = merged;
    *self = (member){ json_deep_copy(merged), json_deep_copy(merged) };
}

static const char *any_token(json_t *copy, GRand *random)
{
    void *at = json_object_iter(tokens_of(copy));
    for (int i = g_rand_int_range(random, 0, 40); at && i > 0; i--)
        at = json_object_iter_next(tokens_of(copy), at);
    return at ? json_object_iter_key(at) : NULL;
}

static bool should_stand(json_t *made, json_t *revoked, const char *token)
{
    for (; token;
         token = json_string_value(json_object_get(json_object_get(made, token), "parent")))
        if (json_object_get(revoked, token))
            return false;
    return true;
}

static void play(GRand *random)
{
    const char *token;
    json_t *row;
    member all[MEMBERS];
    g_autoptr(json_t) bucket = json_pack("{s{}}", "tokens");
    g_autoptr(json_t) made = json_object(), revoked = json_object();
    for (size_t i = 0; i < MEMBERS; i++)
        all[i] = (member){ json_deep_copy(bucket), json_deep_copy(bucket) };
    for (int step = 0; step < STEPS; step++) {
        member *self = &all[g_rand_int_range(random, 0, MEMBERS)];
        g_autofree char *known = g_strdup(any_token(self->ours, random));
        g_autofree char *id = g_strdup_printf("%d", step);
        int choice = g_rand_int_range(random, 0, 6);
        if (choice < 3) {
            json_object_set_new(made, id, json_pack("{ss?}", "parent", known));
            json_object_set(tokens_of(self->ours), id, json_object_get(made, id));
        } else if (choice == 3 && known) {
            json_object_set_new(revoked, known, json_true());
            json_object_del(tokens_of(self->ours), known);
        } else {
            synchronize(self, &bucket);
        }
    }
    for (size_t i = 0; i < (size_t)2 * MEMBERS; i++)
        synchronize(&all[i % MEMBERS], &bucket);
    json_object_foreach (made, token, row)
        assert_int_equal(json_object_get(tokens_of(bucket), token) != NULL,
                         should_stand(made, revoked, token));
    for (size_t i = 0; i < MEMBERS; i++) {
        assert_true(json_equal(all[i].ours, bucket));
        json_decref(all[i].base);
        json_decref(all[i].ours);
    }
}

static void a_token_stands_unless_it_or_a_forebear_was_revoked(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 0; seed < 20; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        play(random);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_stands_unless_it_or_a_forebear_was_revoked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
