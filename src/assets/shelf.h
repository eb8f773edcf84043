/*
 * The bundles that tenants store. Each has a draft, which is edited, and may have a published copy,
 * which is what sandboxes get. They are rows of the database, so each change is whole or absent.
 */
#pragma once

#include "assets/bundle.h"
#include "base/json.h"

/* Each is "" for none. With only an app it names that app's assets; else a skill, maybe an app's.
 */
typedef struct {
    const char *tenant, *app, *skill;
    bool published;
} fp_shelf_place;

/* One that is absent is not_found. */
fp_bundle *fp_shelf_load(fp_shelf_place place, fp_error *err);

/* Gets the draft, which is empty if there is none, and may change or replace it. */
typedef int fp_shelf_edit(fp_bundle **draft, void *context, fp_error *err);

/* Stores what `edit` leaves at `place`. Changes happen one at a time. */
int fp_shelf_change(fp_shelf_place place, fp_shelf_edit *edit, void *context, fp_error *err);

/* Both the draft and the published copy. */
int fp_shelf_remove(fp_shelf_place place, fp_error *err);

/*
 * {app, skill, published, digest, entries, bytes, changed} for each of a tenant's, or for each of
 * one app unless that is NULL.
 */
json_t *fp_shelf_list(const char *tenant, const char *app, fp_error *err);
