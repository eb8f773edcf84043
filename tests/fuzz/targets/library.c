/* What libforkpen hears from the server, through the code that it shares with `forkpen`. */
#include <stdlib.h>

#include "base/client_protocol.h"
#include "fuzz.h"
#include "library/forkpen.h"
#include "stand_in.h"

static void append_message(GString *said, uint32_t type, const char *text)
{
    uint32_t head[] = { type, (uint32_t)strlen(text) };
    g_string_append(g_string_append_len(said, (char *)head, sizeof head), text);
}

static void hear(const GString *said)
{
    stand_in_for_server(socket_with(bytes_of(said), NULL));
}

/* Each text is a message: its type, and its content. RETRY would lead to a second connection. */
FUZZ(library)
{
    static forkpen *pen;
    g_autoptr(GString) said = g_string_new(NULL);
    g_setenv("FORKPEN_HOME", "/nowhere", TRUE);
    if (!pen) {
        append_message(said, FP_CLIENT_STDOUT, "{}\n");
        append_message(said, FP_CLIENT_EXIT, "");
        hear(said);
        MUST((pen = forkpen_connect(NULL, NULL)));
        g_string_truncate(said, 0);
    }
    g_autoptr(GString) printed = g_string_new(NULL);
    for (int left = 32; left > 0 && input_remains(); left--) {
        uint32_t type = take_byte();
        const char *text = take_text();
        append_message(said, type == FP_CLIENT_RETRY ? FP_CLIENT_STDERR : type, text);
        g_string_append(printed, type == FP_CLIENT_STDOUT ? text : "");
    }
    hear(said);
    g_autofree char *envelope = forkpen_call(pen, "a", NULL);
    g_unsetenv("FORKPEN_HOME");
    g_autoptr(json_t) failure = json_loads(envelope, 0, NULL);
    bool is_the_servers = g_str_has_prefix(printed->str, envelope);
    MUST(g_str_has_suffix(envelope, "\n") && (is_the_servers || json_object_get(failure, "error")));
    return is_the_servers;
}

SEEDS(library)
{
    SEED("\6", "\7streams", "\12stop", "\5{}\n", "\4"); /* the streams' descriptors are missing */
    SEED("\3a \"complaint\" \xff\nmore", "\4");
}
