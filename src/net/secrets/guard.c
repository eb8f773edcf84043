#include "net/secrets/guard.h"

#include "net/secrets/vault.h"

/* Read for each request, so that replacing or removing one takes effect at once. */
static GArray *load_secrets(const fp_passage *passage, fp_error *err)
{
    g_autoptr(fp_settings) settings = fp_egress_settings(passage->egress);
    g_autoptr(GArray) secrets = g_array_new(FALSE, FALSE, sizeof(fp_secret));
    g_array_set_clear_func(secrets, (GDestroyNotify)fp_secret_clear);
    for (char **name = settings->network.secrets; name && *name; name++) {
        fp_secret secret;
        if (fp_vault_load(fp_settings_secrets_owner(settings), *name, &secret, err) == 0)
            g_array_append_val(secrets, secret);
        else if (err->code != FP_NOT_FOUND)
            return NULL;
    }
    return g_steal_pointer(&secrets);
}

static bool any_is_bound(const GArray *secrets, const fp_peer *peer)
{
    for (guint i = 0; !peer->is_inside && i < secrets->len; i++)
        if (fp_secret_is_bound_to(&g_array_index(secrets, fp_secret, i), &peer->to))
            return true;
    return false;
}

int fp_secrets_concern(const fp_passage *passage, const fp_peer *peer, fp_error *err)
{
    g_autoptr(GArray) secrets = load_secrets(passage, err);
    return secrets ? any_is_bound(secrets, peer) : -1;
}

typedef struct {
    const fp_secret *secret;
    fp_placeholder placeholder;
    const char *at; /* in the text under way */
    bool was_made;
} swap;

static swap *first_from(GArray *swaps, const char *from)
{
    swap *first = NULL;
    for (guint i = 0; i < swaps->len; i++) {
        swap *one = &g_array_index(swaps, swap, i);
        if (one->at && one->at >= from && (!first || one->at < first->at))
            first = one;
    }
    return first;
}

/*
 * Each once, which bounds how much a request can grow. Only what the sandbox wrote is searched: a
 * second swap could take a piece out of a value, whose echo would then pass unseen.
 */
static bool swap_in(GString *text, GArray *swaps)
{
    g_autofree char *written = g_memdup2(text->str, text->len + 1);
    const char *rest = written, *end = written + text->len;
    for (guint i = 0; i < swaps->len; i++) {
        swap *one = &g_array_index(swaps, swap, i);
        one->at = strstr(written, one->placeholder.text);
    }
    g_string_truncate(text, 0);
    for (swap *one; (one = first_from(swaps, rest));) {
        g_string_append(g_string_append_len(text, rest, one->at - rest), one->secret->value);
        rest = one->at + strlen(one->placeholder.text);
        one->was_made = true;
    }
    g_string_append_len(text, rest, end - rest);
    return rest != written;
}

static void swap_in_basic(GString *value, GArray *swaps)
{
    static const char scheme[] = "Basic ";
    if (g_ascii_strncasecmp(value->str, scheme, strlen(scheme)) != 0)
        return;
    gsize size;
    g_autofree char *decoded = (char *)g_base64_decode(value->str + strlen(scheme), &size);
    g_autoptr(GString) pair = g_string_new_len(decoded, (gssize)size);
    if (!swap_in(pair, swaps))
        return;
    g_autofree char *encoded = g_base64_encode((guchar *)pair->str, pair->len);
    g_string_printf(value, "%s%s", scheme, encoded);
}

static void swap_in_fields(fp_http *request, GArray *swaps)
{
    for (guint i = 0; i < request->fields->len; i++) {
        const fp_http_field *field = &g_array_index(request->fields, fp_http_field, i);
        if (g_ascii_strcasecmp(field->name->str, "Host") != 0 && !swap_in(field->value, swaps))
            swap_in_basic(field->value, swaps);
    }
}

int fp_secrets_insert(fp_passage *passage, fp_peer *peer, fp_http *request, fp_error *err)
{
    g_autoptr(GArray) secrets = load_secrets(passage, err);
    if (!secrets)
        return -1;
    g_clear_pointer(&peer->mask, fp_mask_free);
    g_clear_pointer(&request->upgrade, g_free);
    if (!any_is_bound(secrets, peer))
        return 0;
    peer->mask = fp_mask_new();
    g_autoptr(GArray) swaps = g_array_new(FALSE, FALSE, sizeof(swap));
    for (guint i = 0; i < secrets->len; i++) {
        const fp_secret *secret = &g_array_index(secrets, fp_secret, i);
        swap one = { secret, fp_placeholder_of(secret->name) };
        fp_mask_add(peer->mask, secret->value, one.placeholder.text);
        if (fp_secret_is_bound_to(secret, &peer->to))
            g_array_append_val(swaps, one);
    }
    swap_in_fields(request, swaps);
    for (guint i = 0; i < swaps->len; i++) {
        const swap *one = &g_array_index(swaps, swap, i);
        if (one->was_made &&
            fp_passage_record_secret(passage, &peer->to, one->secret->name, err) < 0)
            return -1;
    }
    /* An echo must come back whole and as it is. */
    fp_http_set(request, "Accept-Encoding", "identity");
    fp_http_set(request, "Range", NULL);
    fp_http_set(request, "If-Range", NULL);
    return 0;
}
