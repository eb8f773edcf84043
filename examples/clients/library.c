/* cc library.c $(pkg-config --cflags --libs forkpen) && ./a.out */
#include <forkpen.h>
#include <stdio.h>
#include <stdlib.h>

static int print_output(void *context, int stream, const char *data, size_t size)
{
    (void)context;
    return fwrite(data, 1, size, stream == 1 ? stdout : stderr) != size;
}

static void show(char *envelope)
{
    fputs(envelope, stdout);
    free(envelope);
}

int main(void)
{
    char *error;
    forkpen *pen = forkpen_connect(NULL, &error);
    if (!pen) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }
    show(forkpen_call(pen, "sandbox_create", "{\"name\": \"example\"}"));
    show(forkpen_stream(pen, "run",
                        "{\"sandbox\": \"example\", \"argv\": [\"sh\", \"-c\", \"seq 3 | tee f\"]}",
                        print_output, NULL));
    show(forkpen_call(pen, "sandbox_remove", "{\"sandbox\": \"example\"}"));
    forkpen_close(pen);
    return 0;
}
