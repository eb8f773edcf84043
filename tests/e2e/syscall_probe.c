/* Makes one system call through the given ABI, and prints its errno. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long through_i386(long number, const long *args)
{
    long result = -ENOSYS;
#ifdef __x86_64__
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(number), "b"(args[0]), "c"(args[1]), "d"(args[2])
                     : "memory");
#endif
    return (int)result;
}

/* Usage: native|i386 NUMBER [ARG...] */
int main(int argc, char **argv)
{
    long number = strtol(argv[2], NULL, 0), args[3] = { 0 };
    for (int i = 3; i < argc && i < 6; i++)
        args[i - 3] = strtol(argv[i], NULL, 0);
    long result;
    if (strcmp(argv[1], "i386") == 0)
        result = through_i386(number, args);
    else
        result = syscall(number, args[0], args[1], args[2], 0L, 0L, 0L) < 0 ? -errno : 0;
    printf("%ld\n", result < 0 ? -result : 0);
    return 0;
}
