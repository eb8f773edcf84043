/* Tools that a manifest declares: a program that runs in the sandbox, or a callback over HTTP. */
#pragma once

#include "core/dispatch.h"

typedef struct {
    fp_tool tool; /* first, so that a call's tool leads to the rest */
    fp_custom_part part;
    json_t *manifest;
    json_t *output_schema; /* or NULL */
} fp_custom_tool;

/* A manifest's keys. */
extern const fp_arg fp_manifest_args[];

/* Its keys as they are stored, with the schemas prepared; or NULL. */
json_t *fp_manifest_prepare(json_t *manifest, fp_error *err);

/* From a prepared manifest, to which it keeps a reference. See fp_tool_release. */
const fp_tool *fp_custom_tool_new(json_t *manifest, bool is_shipped);

const char *fp_custom_text(const fp_call *call, const char *key);

/* 0 if the manifest has none. */
bool fp_custom_flag(const fp_call *call, const char *key);
double fp_custom_timeout(const fp_call *call);

/* Makes an answer the call's result, if it fits the manifest. */
int fp_custom_deliver(fp_call *call, json_t *answer, fp_error *err);

int fp_custom_run_program(fp_call *call, fp_error *err);
int fp_custom_call_back(fp_call *call, fp_error *err);
int fp_custom_check_callback(const json_t *manifest, fp_error *err);

/* Those that came with the installation, and those that were registered. */
extern const fp_tool_source fp_custom_tools;

/* The prepared manifests of the first kind, by name. It never changes. */
json_t *fp_shipped_manifests(void);
