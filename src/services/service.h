/*
 * The settings that `provider add` stores: a name, a kind and that kind's fields. Each tenant has
 * its own names, as has the administrator, who is NULL. Safe on any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

/* Each purpose has a default of its own. */
typedef enum {
    FP_RUNS_SANDBOXES,
    FP_KEEPS_WORKSPACES,
} fp_purpose;

typedef enum {
    FP_FIELD_TEXT,    /* one line */
    FP_FIELD_LINES,   /* such as a key in PEM */
    FP_FIELD_BOOLEAN, /* true or false */
    FP_FIELD_INTEGER, /* 0 or more */
    FP_FIELD_SIZE,    /* such as 2GiB */
    FP_FIELD_PATH,    /* of the host, absolute; always the administrator's alone */
    FP_FIELD_HOST,    /* HOST[:PORT] */
    FP_FIELD_URL,     /* http or https, with no user, query or final slash */
} fp_field_type;

typedef struct {
    const char *name;
    fp_field_type type;
    const char *help;
    bool required;
    bool secret;          /* never shown again, and never taken from a command line */
    bool administrators;  /* a tenant can neither set nor read it */
    const char *variable; /* gives the value when none is stored, where the environment is lent */
    const char *fallback; /* the value when nothing else gives one */
    const char *other_variable; /* counts if `variable` is not set */
} fp_field;

typedef struct fp_service fp_service;
typedef struct fp_service_kind fp_service_kind;

/* Declared beside the code that uses it, and listed in services/kinds.h. */
struct fp_service_kind {
    const char *name;
    const char *help;
    fp_purpose purpose;
    const fp_field *fields; /* ends with a zeroed entry */
    bool administrators;    /* it uses the host: a tenant has it only from the administrator */
    bool is_implicit;       /* the administrator may use the kind's name with nothing stored */
    /* Or NULL: what the types cannot say. It reaches nothing outside. */
    int (*check)(const fp_service *service, fp_error *err);
    /* Or NULL: reaches the service as a user would, and adds what it learned to `report`. */
    int (*test)(const fp_service *service, json_t *report, fp_error *err);
    const fp_field *(*find_fields)(const fp_service_kind *kind); /* if `fields` is NULL */
};

struct fp_service {
    char *tenant, *name;
    const fp_service_kind *kind;
    json_t *values;  /* checked strings, by field */
    bool is_trusted; /* the administrator wrote it, so it may lead to a private address */
};

/*
 * An unknown name, or one with another purpose, is not_found. `environment` is the caller's, or
 * NULL for the server's. It is lent only to the administrator's own settings; a tenant's get the
 * server's if the administrator said so, and otherwise none.
 */
fp_service *fp_service_load(const char *tenant, const char *name, fp_purpose purpose,
                            char **environment, fp_error *err);

/* Returns 1 and a name to free, or 0 if there is no default, or -1. */
int fp_service_default(const char *tenant, fp_purpose purpose, char **name, fp_error *err);

fp_service *fp_service_ref(const fp_service *service);
void fp_service_unref(fp_service *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_service, fp_service_unref)

/* A field's value; NULL, false or 0 if it has none. The last is for integers and sizes. */
const char *fp_service_text(const fp_service *service, const char *field);
bool fp_service_boolean(const fp_service *service, const char *field);
int64_t fp_service_number(const fp_service *service, const char *field);
