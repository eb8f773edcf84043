#include "client/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int fp_client_failure_status = 1;

void fp_client_fail(int errnum, const char *message)
{
    dprintf(2, "forkpen: %s%s%s\n", message, errnum ? ": " : "", errnum ? strerror(errnum) : "");
    exit(fp_client_failure_status);
}
