#include "support.h"

#include <arpa/inet.h>

#include "policy/destination.h"

static fp_address address_of(const char *text)
{
    fp_address address;
    assert_true(fp_address_parse(text, &address));
    return address;
}

static void addresses_are_classified(void **state G_GNUC_UNUSED)
{
    static const char *const examples[] = {
        [FP_ADDRESS_PUBLIC] = "1.1.1.1 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 "
                              "100.128.0.0 223.255.255.255 2606:4700::1 ::ffff:1.1.1.1 "
                              "64:ff9b::1.1.1.1 2002:101:101::1",
        [FP_ADDRESS_PRIVATE] = "10.0.0.0 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fc00::1 "
                               "fdff::1 ::ffff:10.0.0.1 ::ffff:a00:1",
        [FP_ADDRESS_LOOPBACK] = "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1",
        [FP_ADDRESS_LINK_LOCAL] = "169.254.169.254 ::ffff:169.254.0.1 fe80::1 febf::1 "
                                  "fd00:ec2::254 100.100.100.200 168.63.129.16",
        [FP_ADDRESS_UNUSABLE] = "0.0.0.0 0.1.2.3 :: ::127.0.0.1 ::ffff:0.0.0.0 224.0.0.1 "
                                "255.255.255.255 192.0.0.192 ff02::1 fec0::1 2001::1 "
                                "64:ff9b::127.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:a00:1::1 "
                                "::ffff:0:127.0.0.1",
    };
    for (fp_address_kind kind = 0; kind < G_N_ELEMENTS(examples); kind++) {
        g_auto(GStrv) texts = g_strsplit(examples[kind], " ", -1);
        for (char **text = texts; *text; text++) {
            fp_address address = address_of(*text);
            if (fp_address_classify(&address) != kind)
                fail_msg("%s is of kind %d", *text, fp_address_classify(&address));
        }
    }
}

static void rules_have_one_spelling(void **state G_GNUC_UNUSED)
{
    static const char *const pairs[][2] = {
        { "Example.ORG.", "example.org" },
        { "*.Example.com.:443", "*.example.com:443" },
        { "b\u00fccher.example", "xn--bcher-kva.example" },
        { "LOCALHOST.:80", "127.0.0.1:80" },
        { "[::FFFF:10.0.0.1]:22", "10.0.0.1:22" },
        { "2001:DB8:0::1", "2001:db8::1" },
        { "10.0.0.0/8:5432", "10.0.0.0/8:5432" },
        { "::ffff:10.0.0.0/104", "10.0.0.0/8" },
        { "10.0.0.1/32", "10.0.0.1" },
        { "[fd00::/8]:80", "[fd00::/8]:80" },
        { "Public:443", "public:443" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        fp_error err;
        fp_destination_rule rule;
        assert_ok(fp_destination_rule_parse_allowing(pairs[i][0], &rule, &err), err);
        assert_string_equal(fp_destination_rule_format(&rule).text, pairs[i][1]);
    }
}

static void doubtful_rules_are_refused(void **state G_GNUC_UNUSED)
{
    g_auto(GStrv) texts = g_strsplit(
        "|.|*|*.|a*.example.org|*.*.org|*.1.2.3.4|a..b|a.b..|a b|a@b|a:0|a:65536|a:|a:+1|a:b|"
        "http://a|a/b|[a]|[::1|[::1]x|[1.2.3.4]|fe80::1%eth0|10.0.0.1/8|10.0.0.0/33|0x7f.1|"
        "2130706433|0177.0.0.1|127.1|0x7f000001|1.2.3.4.5|fa\u00df.example|a\xff.org|"
        "\uff11\uff12\uff17.1|127.0.0.1|localhost|127.0.0.0/8:80|0.0.0.0:80|[::]:80",
        "|", -1);
    for (char **text = texts; *text; text++) {
        fp_error err;
        if (fp_destination_rule_parse_allowing(*text, NULL, &err) == 0)
            fail_msg("'%s' was accepted", *text);
    }
}

static size_t parse_list(const char *list, fp_destination_rule *rules)
{
    g_auto(GStrv) texts = g_strsplit(list, " ", -1);
    fp_error err;
    for (size_t i = 0; texts[i]; i++)
        assert_ok(fp_destination_rule_parse(texts[i], &rules[i], &err), err);
    return g_strv_length(texts);
}

static void verdicts(void **state G_GNUC_UNUSED)
{
    enum {
        YES = FP_DESTINATION_ALLOWED,
        UNLISTED = FP_DESTINATION_UNLISTED,
        NO = FP_DESTINATION_DENIED,
    };
    static const struct {
        const char *allow, *deny, *to, *resolves_to;
        int verdict;
    } cases[] = {
        { "example.org", "", "EXAMPLE.org.:8443", NULL, YES },
        { "example.org", "", "a.example.org", NULL, UNLISTED },
        { "example.org:80", "", "example.org", NULL, UNLISTED },
        { "*.example.org", "", "a.b.example.org", NULL, YES },
        { "*.example.org", "", "example.org", NULL, UNLISTED },
        { "*.example.org", "", "badexample.org", NULL, UNLISTED },
        { "public", "a.example.org", "A.example.org.", NULL, NO },
        { "public", "", "printer.local", NULL, UNLISTED },
        { "public", "", "intranet", NULL, UNLISTED },
        { "public", "1.1.1.1", "[64:ff9b::101:101]", NULL, NO },
        { "private", "", "printer.local", NULL, YES },
        { "private 0.0.0.0/0", "", "example.org", NULL, UNLISTED },
        { "public private 0.0.0.0/0 127.0.0.1", "", "localhost", NULL, UNLISTED },
        { "public private 0.0.0.0/0", "", "169.254.169.254", NULL, UNLISTED },
        { "0.0.0.0/0", "", "0.0.0.0", NULL, NO },
        { "::/0", "", "10.0.0.1", NULL, UNLISTED },
        { "10.0.0.0/9", "", "10.127.0.1", NULL, YES },
        { "10.0.0.0/9", "", "10.128.0.1", NULL, UNLISTED },
        { "localhost:443", "", "[::ffff:127.0.0.1]", NULL, YES },
        { "packages", "", "github.com", NULL, YES },
        { "packages", "", "github.com:22", NULL, UNLISTED },
        { "example.org", "", "example.org", "1.1.1.1", YES },
        { "example.org", "1.1.0.0/16", "example.org", "1.1.1.1", NO },
        { "example.org public", "", "example.org", "10.0.0.1", UNLISTED },
        { "example.org 10.0.0.0/8", "", "example.org", "10.0.0.1", YES },
        { "example.org private", "", "example.org", "169.254.169.254", UNLISTED },
        { "example.org private", "", "example.org", "::ffff:127.0.0.1", UNLISTED },
        { "db.internal", "", "db.internal", "10.0.0.1", YES },
        { "db.internal", "private", "db.internal", "10.0.0.1", NO },
        { "private", "", "db.internal", "1.1.1.1", UNLISTED },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fp_error err;
        fp_destination to;
        fp_destination_rule allow[4], deny[4];
        fp_destination_rules rules = { allow, deny, parse_list(cases[i].allow, allow),
                                       parse_list(cases[i].deny, deny) };
        assert_ok(fp_destination_parse(cases[i].to, 443, &to, &err), err);
        int verdict = fp_destination_judge(&rules, &to);
        if (cases[i].resolves_to) {
            fp_address address = address_of(cases[i].resolves_to);
            verdict = fp_destination_judge_address(&rules, &to, &address);
        }
        if (verdict != cases[i].verdict)
            fail_msg("case %zu, %s: %d", i, cases[i].to, verdict);
    }
}

/* No name is one that the C library would take for an address, and each allows itself alone. */
static void random_destinations_round_trip(void **state G_GNUC_UNUSED)
{
    static const char *const parts[] = { "0", "1", "127", "0x7f", "017", "a", "F", "x",
                                         ".", ".", ":",   "::",   "[",   "]", "-", "\u00e9" };
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    int accepted = 0;
    for (int round = 0; round < 50000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 1, 9); count > 0; count--)
            g_string_append(text, parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))]);
        fp_error err;
        fp_destination to;
        fp_destination_rule rule;
        if (fp_destination_parse(text->str, 80, &to, &err) < 0)
            continue;
        accepted++;
        assert_true(to.is_address || !inet_aton(to.host, &(struct in_addr){ 0 }));
        assert_ok(fp_destination_rule_parse(fp_destination_format(&to).text, &rule, &err), err);
        assert_true(fp_destination_rule_matches(&rule, &to));
        to.port ^= 1;
        assert_false(fp_destination_rule_matches(&rule, &to));
    }
    assert_true(accepted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_classified),       cmocka_unit_test(rules_have_one_spelling),
        cmocka_unit_test(doubtful_rules_are_refused),     cmocka_unit_test(verdicts),
        cmocka_unit_test(random_destinations_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
