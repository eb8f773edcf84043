#pragma once

#include <stdbool.h>

/* 128 random bits as 32 hex digits: names a sandbox, a layer or a request. */
typedef struct {
    char text[33];
} fp_id;

fp_id fp_id_new(void);

/* Fills `id` if `text` is one. */
bool fp_id_parse(const char *text, fp_id *id);
