/* The record of places that were started and not yet stopped. */
#pragma once

#include "providers/choice.h"

/* See fp_place_request. */
const char *fp_places_owner(void);

int fp_place_note(const fp_id *place, const fp_provider_choice *choice, const fp_settings *settings,
                  fp_error *err);
void fp_place_forget(const fp_id *place);

/* As the server starts: removes those that an earlier one left, on a thread of its own. */
int fp_places_recover(fp_error *err);
