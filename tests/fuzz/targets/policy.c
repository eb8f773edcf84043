/* Policies, and what they judge: scripts, paths and destinations. */
#include <arpa/inet.h>

#include "base/units.h"
#include "fronts/http/address.h"
#include "fuzz.h"
#include "net/io/http.h"
#include "net/options.h"
#include "net/upstream.h"
#include "policy/grant.h"
#include "policy/judge.h"

static fp_judge judge_under(const fp_policy *policy)
{
    return (fp_judge){ policy, .project = "/project", .home = "/home/user", .explains = true };
}

static fp_verdict conclude(fp_judgement given)
{
    g_auto(fp_judgement) judgement = given;
    g_autofree char *summary = judgement.reasons ? fp_judgement_summary(&judgement) : NULL;
    must_be_printable(summary ? summary : "");
    for (size_t i = 0; i < json_array_size(judgement.rules); i++)
        must_be_printable(json_string_value(json_array_get(judgement.rules, i)));
    if (judgement.reasons)
        must_be_json(judgement.reasons);
    return judgement.verdict;
}

FUZZ(policy)
{
    fp_autopolicy policy = fp_policy_parse(take_text(), fuzz_err);
    if (!succeeded(policy))
        return false;
    g_autoptr(json_t) description = fp_policy_description(policy);
    must_be_json(description);
    fp_judge judge = judge_under(policy);
    char **words = take_words();
    if (*words) {
        conclude(fp_judge_argv(&judge, words));
        conclude(fp_judge_file(&judge, "write_file", *words, true));
        fp_policy_allows_program(policy, *words);
    }
    return true;
}

SEEDS(policy)
{
    const char *commands =
        "preset: strict\ncommands:\n  unmatched: review\n  allow: ['git status', "
        "'WebFetch(domain:a.org)']\n"
        "  ask: ['Bash(git push:*)', 'Edit(~/a/**)']\n"
        "  ask_every_time: ['rm -rf *']\n  deny: ['Read(//etc/*.key)', Write]\n";
    SEED(commands, "git", "push", "-f");
    SEED("tools: {deny: [lua_eval], ask: [network]}\nprograms: [make, '/opt/*/a']\n"
         "paths: {hide: ['*.pem'], read_only: ['a/**'], allow: [/data]}\n"
         "network: {allow: ['*.a.org:443'], deny: [private], unlisted: ask}\n"
         "limits: {memory: 2GiB, pids: 5, timeout: 2m, cpus: 1.5}\napprovals: {always: 1d}\n",
         "a/b");
    SEED("commands: {allow: [Read, Task], ask: [WebFetch, WebSearch, mcp__a], deny: "
         "[mcp__forkpen__run]}");
}

static const fp_policy *command_rules(void)
{
    static const fp_policy *policy;
    return policy ? policy
                  : (policy = fp_policy_parse(
                         "commands: {unmatched: ask, allow: ['git status', 'echo *', 'make *'],"
                         " ask: ['git push *'], deny: ['halt *', 'Read(*.key)', 'Edit(/etc/**)']}",
                         fuzz_err));
}

FUZZ(shell_judge)
{
    fp_judge judge = judge_under(command_rules());
    const char *script = take_text();
    fp_verdict verdict = conclude(fp_judge_script(&judge, script, strlen(script)));
    /* Nothing that follows a denied command can get it allowed. */
    MUST(!g_str_has_prefix(script, "halt now\n") || verdict >= FP_VERDICT_ASK);
    return verdict == FP_VERDICT_ALLOW;
}

SEEDS(shell_judge)
{
    SEED("git status && echo 'a' \"b\" | make -j2");
    SEED(
        "halt now\nA=1 sudo -u a env -i B=2 timeout -s 9 5 nice -n1 bash -ec 'git push' >~/a 2>&1");
    SEED("for a in $(ls `pwd`) {1..3} *.c; do cd \"${a:-$'\\x41\\n'}\"; done <a.key &");
    SEED("cat <<E <(a) | xargs -I{} sh -c {}\n$(b) $((1+c[2]))\nE\nf() { eval \"$@\"; }");
    SEED("if [[ a =~ b ]]; then find . -exec rm -rf {} +; fi; case a in b) trap 'c' 0;; esac");
    SEED("export PATH=a; declare -a b=(1); (command git -C a -c b=c status); ! [ -v a ] <<<a");
    SEED("env --chdir=a --unset b watch -x --interval 1 flock a -c 'su -c b'; alias a='b c'; sh "
         "<<<a");
    SEED("rm -rf --no-preserve-root /; dd of=/dev/sda; cp a /dev/nvme0n1; apt install a; kill -9 "
         "-1");
}

FUZZ(grant)
{
    fp_grant grant = { true, .disallowed = (char *[]){ take_text(), NULL } };
    grant.tools = take_words();
    if (!succeeded(fp_grant_check(&grant, fuzz_err) == 0))
        return false;
    for (const char *const *tool = (const char *[]){ "shell", "read_file", "http_request", NULL };
         *tool; tool++) {
        if (!fp_grant_has(&grant, *tool))
            continue;
        fp_autopolicy rules = fp_grant_rules(&grant, *tool, fuzz_err);
        MUST(rules);
        g_strfreev(fp_grant_hosts(&grant, *tool));
    }
    return true;
}

SEEDS(grant)
{
    SEED("Bash(rm:*)", "Bash(git log:*)", "Read(src/**)", "WebFetch(domain:a.org)", "mcp__a__b");
}

static bool check_destination(const char *text, fp_destination *to)
{
    fp_destination again;
    if (!succeeded(fp_destination_parse(text, 80, to, fuzz_err) == 0))
        return false;
    fp_destination_text spelt = fp_destination_format(to);
    must_be_printable(spelt.text);
    MUST(fp_destination_parse(spelt.text, 0, &again, fuzz_err) == 0);
    MUST(g_str_equal(again.host, to->host) && again.port == to->port);
    /* The resolver must not read as an address what was judged as a name. */
    MUST(to->is_address || !inet_aton(to->host, &(struct in_addr){ 0 }));
    return true;
}

static bool check_rule(const char *text, fp_destination_rule *rule)
{
    fp_destination_rule again;
    fp_destination_rule_parse_allowing(text, &again, fuzz_err);
    if (!succeeded(fp_destination_rule_parse(text, rule, fuzz_err) == 0))
        return false;
    fp_destination_text spelt = fp_destination_rule_format(rule);
    MUST(fp_destination_rule_parse(spelt.text, &again, fuzz_err) == 0);
    MUST(g_str_equal(fp_destination_rule_format(&again).text, spelt.text));
    return true;
}

FUZZ(destination)
{
    fp_destination to;
    fp_destination_rule rule;
    if (!check_destination(take_text(), &to) || !check_rule(take_text(), &rule))
        return false;
    fp_destination_rules allowing = { .allow = &rule, .allow_count = 1 },
                         both = { &rule, &rule, 1, 1 };
    MUST(fp_destination_judge(&both, &to) != FP_DESTINATION_ALLOWED);
    fp_destination_judge_address(&allowing, &to, &rule.named.address);
    return fp_destination_judge(&allowing, &to) == FP_DESTINATION_ALLOWED;
}

SEEDS(destination)
{
    SEED("A.Example.org.:443", "*.example.org:443");
    SEED("[64:ff9b::a00:1]:80", "10.0.0.0/8");
    SEED("b\xc3\xbc"
         "cher.example",
         "public");
    SEED("localhost", "[fd00::]/8:22");
    SEED("2002:c000:201::", "packages");
}

FUZZ(addresses)
{
    fp_url url;
    fp_publication ports;
    const char *text = take_text(), *host = take_text();
    succeeded(fp_publication_parse(host, &ports, fuzz_err) == 0);
    fp_http_host_is_allowed(host, (const char *[]){ "example.org", NULL });
    fp_http_is_same_origin(text, host);
    if (!succeeded(fp_url_parse(text, &url, fuzz_err) == 0))
        return false;
    g_autoptr(fp_http) request = fp_http_new();
    fp_http_aim(request, &url, true);
    MUST(!strpbrk(request->line->str, " \r\n"));
    g_auto(fp_upstream) upstream = { 0 };
    succeeded(fp_upstream_choose(take_words(), &url.destination, !url.is_secure, &upstream,
                                 fuzz_err) >= 0);
    must_be_printable(upstream.authorization ? upstream.authorization : "");
    return true;
}

SEEDS(addresses)
{
    SEED("https://example.org:8443/a b?c#d", "example.org:8443",
         "https_proxy=http://a:b%40@proxy.example:3128/", "no_proxy=.a.org, 10.0.0.0/8,[::1]:80");
    SEED("http://[::1]", "8080:80", "all_proxy=proxy.example", "NO_PROXY=*");
}

FUZZ(units)
{
    double seconds;
    int64_t bytes;
    const char *text = take_text();
    bool is_duration = succeeded(fp_parse_duration(text, &seconds, fuzz_err) == 0);
    bool is_size = succeeded(fp_parse_size(text, &bytes, fuzz_err) == 0);
    MUST(!is_duration || (seconds >= 0 && seconds <= FP_LONGEST_DURATION_S));
    MUST(!is_duration ||
         fp_parse_duration(fp_format_duration(seconds).text, &seconds, fuzz_err) == 0);
    MUST(!is_size || (bytes >= 0 && bytes <= FP_LARGEST_SIZE));
    MUST(!is_size || bytes > FP_LARGEST_SIZE / 2 ||
         fp_parse_size(fp_format_size(bytes).text, &bytes, fuzz_err) == 0);
    return is_duration || is_size;
}

SEEDS(units)
{
    SEED("1h 30.5m");
    SEED("1.5GiB");
}
