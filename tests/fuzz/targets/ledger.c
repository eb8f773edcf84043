/* What goes into the ledger, and exports of it. */
#include "fuzz.h"
#include "ledger/redact.h"
#include "ledger/verify.h"

static json_t *read_back(const GString *text)
{
    return json_loadb(
        text->str, text->len,
        JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, NULL);
}

/* The input is JSON, then the name and the bytes of one more member. */
FUZZ(canonical_json)
{
    g_autoptr(json_t) value = json_pack("{sO?}", "value", take_json());
    const char *name = take_text();
    fuzz_bytes raw = take_rest();
    json_object_set_new_nocheck(value, name, json_stringn_nocheck(raw.data, raw.size));
    g_autoptr(GString) text = fp_canonical(value), inert = g_string_new(NULL);
    fp_append_inert_json(inert, text->str, text->len);
    must_be_printable(inert->str);
    g_autoptr(json_t) plain = read_back(text), escaped = read_back(inert);
    if (text->len > 2000 && !plain)
        return false; /* too deep for jansson */
    MUST(plain && json_equal(plain, escaped));
    g_autoptr(GString) again = fp_canonical(plain);
    MUST(g_string_equal(text, again));
    return true;
}

SEEDS(canonical_json)
{
    SEED_JSON("{'b': [1e21, 1e-7, 0.1, -0.0, 5e-324, 9007199254740993, true, null],"
              "'\\ud83d\\ude00': '\\u0000\\n\\u202e', '\\ufb33': {}}",
              "a\xff", "\033\xc3");
}

FUZZ(redaction)
{
    const char *secret = take_text();
    json_t *value = take_json();
    fuzz_bytes around = take_rest();
    g_autoptr(fp_redactor) redactor = fp_redactor_new();
    g_autoptr(json_t) known = fp_json_bytes(secret);
    json_decref(fp_redact_whole(redactor, known));
    g_autoptr(GString) text = g_string_new_len(around.data, (gssize)around.size);
    g_string_insert(text, (gssize)around.size / 2, secret);
    g_autoptr(json_t) echo = json_stringn_nocheck(text->str, text->len);
    g_autoptr(json_t) safe = fp_redact(redactor, echo);
    /* The stand-in's own letters could spell a secret. */
    if (strlen(secret) >= 4 && !strpbrk(secret, " \t\n\v\f\r[]") && !strstr(FP_REDACTED, secret))
        MUST(!memmem(json_string_value(safe), json_string_length(safe), secret, strlen(secret)));
    if (!value)
        return false;
    g_autoptr(json_t) redacted = fp_redact(redactor, value);
    must_be_json(redacted);
    if (json_is_object(value))
        json_decref(fp_redact_base64_members(redactor, value));
    return true;
}

SEEDS(redaction)
{
    SEED_JSON(
        "a-secret-of-some-length",
        "{'argv': ['curl', '--password', 'abcd', '-u', 'a:b'], 'api_key': 'efgh', 'a': 'YWJjZA=='}",
        "https://a:b@c/?token=d Authorization: Bearer abcdefgh API_KEY='e f' "
        "ghp_0123456789abcdefghij -----BEGIN PRIVATE KEY-----\nab\n-----END PRIVATE KEY-----");
}

FUZZ(ledger_export)
{
    fp_ledger_verdict verdict = { 0 };
    g_autoptr(FILE) export = fdopen(copy_fd(file_with(take_rest())), "r");
    return succeeded(fp_ledger_verify_export(export, &verdict, fuzz_err) == 0);
}

/* No mutation finds a row's hash, so the seeds have each order of sound rows that matters. */
static void sow_rows(const char *order)
{
    static const char *const entries[] = { "{\"tool\":\"run\"}", FP_ERASED_ENTRY,
                                           FP_ERASURE_ENTRY "1}" };
    fp_row rows[G_N_ELEMENTS(entries)];
    fp_digest previous = { 0 }, first = fp_sha256(entries[0], strlen(entries[0]));
    memset(previous.text, '0', sizeof previous.text - 1);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        rows[i] = (fp_row){ { (int64_t)i + 1, previous }, g_string_new(entries[i]) };
        fp_digest digest = i == 1 ? first : fp_sha256(entries[i], strlen(entries[i]));
        previous = rows[i].link.hash = fp_link_hash(&rows[i].link, &digest);
    }
    g_string_append_printf(rows[1].entry, "%s\"}", first.text);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (; *order; order++)
        fp_row_append_line(lines, &rows[*order - '1'], *order == '3');
    SEED(lines->str);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        g_string_free(rows[i].entry, TRUE);
}

SEEDS(ledger_export)
{
    for (const char *const *order = (const char *[]){ "123", "132", "13", "113", "23", "12", NULL };
         *order; order++)
        sow_rows(*order);
}
