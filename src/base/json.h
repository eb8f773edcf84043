/*
 * Inside the server a JSON string holds raw bytes, so that any file name or argument survives a
 * tool call. It becomes valid UTF-8 only where JSON text leaves: see fp_json_text.
 */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Use these, and "o" in json_pack, for anything that may not be UTF-8. NULL gives null. */
json_t *fp_json_bytes(const char *text);
json_t *fp_json_strings(char *const *strings);

/* Microseconds since the epoch as ISO 8601, to the second; NULL for 0. */
json_t *fp_json_time(gint64 time_us);

/* An array of strings as a NULL-terminated vector; NULL gives an empty one. */
GStrv fp_json_strv(const json_t *array);

/* An array of strings as the keys of an object, to look them up in. */
json_t *fp_json_set(const json_t *array);

/* About what it takes in memory once it is parsed: a short text can hold very many values. */
size_t fp_json_weigh(const char *text, size_t size);

/* Call it before parsing what a tenant, a sandbox or a tenant's service has sent. */
int fp_json_check_weight(const char *text, size_t size, fp_error *err);

/* A copy in which bytes that are not UTF-8 are U+FFFD. */
json_t *fp_json_valid(json_t *value);

/* The text of that copy, to g_free. Numbers read back exactly. `flags` are jansson's. */
char *fp_json_text(json_t *value, size_t flags);
