/* `forkpen` inside a sandbox. It can only call tools, as that sandbox's agent. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/fd.h"
#include "call/protocol.h"

#define SUCCESS_LEAD "{\"ok\":true"

static const char usage[] =
    "Usage: forkpen call TOOL [JSON | -]\n\n"
    "Inside a sandbox, forkpen calls that sandbox's tools and prints the envelope.\n"
    "`forkpen call manifest` lists them.\n";

/* One byte more than is allowed, so that too much is refused and not cut. */
static const char *read_input(size_t *size)
{
    static char input[FP_CALL_MAX_BYTES + 1];
    *size = fread(input, 1, sizeof input, stdin);
    return ferror(stdin) ? NULL : input;
}

static const char *explain(int errnum)
{
    return errnum == EMSGSIZE ? "the arguments are larger than 4MiB; pass a file's path instead"
           : errnum == EINVAL ? "that is no tool's name; `forkpen call manifest` lists them"
                              : strerror(errnum);
}

static int call(const char *tool, const char *given)
{
    char *answer = NULL;
    size_t size = strlen(given), answer_size;
    const char *arguments = strcmp(given, "-") == 0 ? read_input(&size) : given;
    int status = arguments ? fp_call_request(tool, arguments, size, &answer, &answer_size) : -1;
    if (status < 0) {
        fprintf(stderr, "forkpen: cannot make the call: %s\n", explain(errno));
        return 1;
    }
    bool ok =
        fp_write_all(status == 200 ? STDOUT_FILENO : STDERR_FILENO, answer, answer_size) == 0 &&
        strncmp(answer, SUCCESS_LEAD, strlen(SUCCESS_LEAD)) == 0;
    free(answer);
    return !ok;
}

int main(int argc, char **argv)
{
    const char *words[4] = { 0 };
    size_t count = 0;
    for (int i = 1; i < argc && count < 4; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[1], "help") == 0)
            return fputs(usage, stdout) < 0;
        if (strcmp(argv[i], "--agent") != 0) /* there is no other role here */
            words[count++] = argv[i];
    }
    if (count < 2 || count > 3 || strcmp(words[0], "call") != 0) {
        fputs(usage, stderr);
        return 2;
    }
    return call(words[1], words[2] ? words[2] : "");
}
