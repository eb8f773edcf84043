/*
 * What is in use but may not be in the database yet: images by digest, and layers by id. Pin it
 * before looking it up, and unpin it only once whatever needs it has been stored.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

void fp_image_pin(const char *key);
void fp_image_unpin(const char *key);
bool fp_image_is_pinned(const char *key);
void fp_image_await_unpinned(const char *key, gint64 patience_us);

/* All of them as a JSON array, for a query. */
char *fp_image_pins_text(void);

/* Lets one thread at a time make the thing called `key`. False if another still has the turn. */
bool fp_image_turn_take(const char *key, gint64 patience_us);
void fp_image_turn_end(const char *key);
