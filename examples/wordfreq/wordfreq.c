/* Prints each word of its input with its count, the most frequent first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WORDS 1000

static struct entry {
    char word[64];
    int count;
} entries[MAX_WORDS];

static int by_count(const void *a, const void *b)
{
    return ((const struct entry *)b)->count - ((const struct entry *)a)->count;
}

int main(void)
{
    size_t used = 0;
    for (char word[64]; scanf("%63s", word) == 1;) {
        size_t i = 0;
        while (i < used && strcmp(entries[i].word, word) != 0)
            i++;
        if (i == MAX_WORDS)
            return fputs("too many different words\n", stderr), 1;
        if (i == used)
            strcpy(entries[used++].word, word);
        entries[i].count++;
    }
    qsort(entries, used, sizeof *entries, by_count);
    for (size_t i = 0; i < used; i++)
        printf("%d %s\n", entries[i].count, entries[i].word);
    return 0;
}
