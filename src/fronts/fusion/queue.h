/*
 * A program that shares its processor can miss its time limit, and be scored as wrong. So only so
 * many run at once, and the others wait in the order of their coming.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* False if the deadline passed first. */
bool fp_slot_take(unsigned slots, gint64 deadline);
void fp_slot_release(void);
