/*
 * forkpen-files does the file tools' work. It runs inside the sandbox, as confined as any command,
 * so the kernel resolves an agent's paths, and no link can lead anywhere that a command cannot go.
 */
#include <stdio.h>
#include <string.h>

#include "inside/serve.h"
#include "isolate/shell/porter.h"

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("forkpen-files is run by forkpen; see `forkpen help cp`\n", stderr);
        return 2;
    }
    if (strcmp(argv[1], FP_PORTER_OPTION) == 0)
        fp_porter_main(argv[0]);
    fp_files_main(argv[1]);
}
