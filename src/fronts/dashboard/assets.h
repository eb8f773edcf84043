/* The files of web/, built in. */
#pragma once

typedef struct {
    const char *name; /* within web/ */
    const char *text;
} fp_asset;

/* Ends with a zeroed entry. */
extern const fp_asset fp_assets[];
