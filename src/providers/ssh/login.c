#include "providers/ssh/login.h"

#include <sys/mman.h>

#include "base/files.h"
#include "services/reach.h"

enum {
    SSH_PORT = 22
};

static const char *const fixed_options[] = {
    "-Fnone",
    "-T",
    "-oBatchMode=yes",
    "-oLogLevel=INFO", /* below this, ssh does not say why a connection ended */
    "-oStrictHostKeyChecking=yes",
    "-oGlobalKnownHostsFile=none",
    "-oUpdateHostKeys=no",
    "-oCheckHostIP=no",
    "-oPreferredAuthentications=publickey",
    "-oConnectTimeout=10",
    "-oServerAliveInterval=15",
    "-oServerAliveCountMax=3",
};

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_DOLLAR_ENDONLY, 0);
}

int fp_ssh_check_settings(const fp_service *service, fp_error *err)
{
    const char *key = fp_service_text(service, "key");
    const char *host_key = fp_service_text(service, "host_key");
    if (!matches("^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$", fp_service_text(service, "user")))
        return fp_fail(err, FP_INVALID_ARGS, "'user' is not the name of an account");
    if (!key && !fp_service_text(service, "key_file") && !fp_service_boolean(service, "agent"))
        return fp_fail(err, FP_MISSING_ARGS, "say how to sign in: key, key_file or agent=true");
    if (key && !matches("^-----BEGIN [A-Z ]*PRIVATE KEY-----", key))
        return fp_fail(err, FP_INVALID_ARGS, "'key' is not a private key; write key=file:PATH");
    if (host_key &&
        !matches("^((ssh|ecdsa|sk)-[a-z0-9@.-]+ [A-Za-z0-9+/=]+( .*)?\r?\n?)+$", host_key))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'host_key' takes lines such as that of /etc/ssh/ssh_host_ed25519_key.pub");
    if (!host_key && !fp_service_text(service, "known_hosts") && service->tenant)
        return fp_fail(err, FP_MISSING_ARGS, "give the machine's public key as host_key");
    return 0;
}

static G_GNUC_PRINTF(2, 3) void add_option(GStrvBuilder *options, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *option = g_strdup_vprintf(format, args);
    va_end(args);
    g_strv_builder_add(options, option);
}

static int memory_file(const char *line, fp_error *err)
{
    fp_autoclose int file = memfd_create("ssh", MFD_CLOEXEC);
    if (file < 0 || fchmod(file, 0600) < 0 || fp_write_all(file, line, strlen(line)) < 0 ||
        fp_write_all(file, "\n", 1) < 0)
        return fp_fail_errno(err, "hold a key in memory");
    return fp_take_fd(&file);
}

static int open_known_hosts(const fp_service *service, fp_error *err)
{
    const char *pinned = fp_service_text(service, "host_key");
    if (pinned) {
        g_autoptr(GString) lines = g_string_new("* ");
        g_string_replace(g_string_append(lines, pinned), "\n", "\n* ", 0);
        return memory_file(lines->str, err);
    }
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".ssh/known_hosts", NULL);
    const char *named = fp_service_text(service, "known_hosts");
    int file = open(named ? named : usual, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return file >= 0 ? file
                     : fp_fail_errno(err, "read the known hosts for %s, which has no host_key",
                                     service->name);
}

/* ssh closes the descriptors that it inherits, so it is pointed at the server's. */
static int add_keys(const fp_service *service, fp_ssh_login *login, GStrvBuilder *options,
                    fp_error *err)
{
    const char *key = fp_service_text(service, "key"), *file = fp_service_text(service, "key_file");
    if ((login->known_hosts = open_known_hosts(service, err)) < 0 ||
        (key && (login->key = memory_file(key, err)) < 0))
        return -1;
    if (file && access(file, R_OK) < 0)
        return fp_fail_errno(err, "read the key_file of %s", service->name);
    add_option(options, "-oUserKnownHostsFile=/proc/%d/fd/%d", getpid(), login->known_hosts);
    if (key)
        add_option(options, "-i/proc/%d/fd/%d", getpid(), login->key);
    if (file)
        add_option(options, "-i%s", file);
    if (!key && !file)
        add_option(options, "-oIdentityFile=none"); /* not those of ~/.ssh */
    return 0;
}

static int add_agent(const fp_service *service, fp_ssh_login *login, fp_error *err)
{
    const char *socket = fp_service_text(service, "agent_socket");
    login->environment = g_new0(char *, 2);
    if (!fp_service_boolean(service, "agent"))
        return 0;
    if (!socket)
        return fp_fail(err, FP_MISSING_ARGS,
                       "%s uses an SSH agent, but none is known; set agent_socket", service->name);
    login->environment[0] = g_strconcat("SSH_AUTH_SOCK=", socket, NULL);
    return 0;
}

/* For a tenant, ssh is given the address that was checked, and looks nothing up. */
static int add_target(const fp_service *service, const fp_destination *to, GStrvBuilder *options,
                      fp_error *err)
{
    g_autoptr(GArray) addresses = service->is_trusted ? NULL : fp_service_resolve(service, to, err);
    if (!service->is_trusted && !addresses)
        return -1;
    add_option(options, "-p%u", to->port);
    add_option(options, "-l%s", fp_service_text(service, "user"));
    g_strv_builder_add(options, "--");
    g_strv_builder_add(options,
                       addresses ? fp_address_format(&g_array_index(addresses, fp_address, 0)).text
                                 : to->host);
    return 0;
}

int fp_ssh_login_prepare(const fp_service *service, fp_ssh_login *login, fp_error *err)
{
    fp_destination to;
    *login = (fp_ssh_login){ .key = -1, .known_hosts = -1 };
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_options); i++)
        g_strv_builder_add(options, fixed_options[i]);
    if (fp_destination_parse(fp_service_text(service, "host"), SSH_PORT, &to, err) < 0 ||
        add_keys(service, login, options, err) < 0 || add_agent(service, login, err) < 0 ||
        add_target(service, &to, options, err) < 0)
        return -1;
    login->shown =
        g_strconcat(fp_service_text(service, "user"), "@", fp_destination_format(&to).text, NULL);
    login->options = g_strv_builder_end(options);
    return 0;
}

void fp_ssh_login_clear(fp_ssh_login *login)
{
    g_free(login->shown);
    g_strfreev(login->options);
    g_strfreev(login->environment);
    fp_close(&login->key);
    fp_close(&login->known_hosts);
}
