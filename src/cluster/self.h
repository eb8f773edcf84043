/* This server as a member of a cluster: who it is, and what it derives from the cluster's key. */
#pragma once

#include "base/id.h"
#include "services/service.h"

typedef struct {
    const char *bucket_url; /* s3://BUCKET/PREFIX */
    const char *name;       /* no two members that are alive have the same: a pod's name */
    const GString *key;
    char **environment; /* for the bucket's endpoint and credentials */
} fp_member_request;

typedef struct {
    char *name;
    fp_id life; /* lasts as long as the state folder, and so as the sandboxes in it */
    fp_service *bucket;
    char **environment;
    /* Every member has the same. It knows another by the key of TLS, and shows it the password. */
    char *tls_certificate, *tls_key, *tls_pin, *password;
} fp_member_self;

/* Set once, and never freed. */
extern fp_member_self fp_self;

int fp_self_establish(const fp_member_request *request, fp_error *err);
