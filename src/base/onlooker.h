/* Whoever waits for long work: hears how it goes, and may call it off. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool (*is_cancelled)(void *context);
    void (*hear)(void *context, const char *line); /* the line may be hostile */
    void *context;
} fp_onlooker;
