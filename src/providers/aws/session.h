/* Sessions of the Bedrock AgentCore Code Interpreter. Every request here is safe to repeat. */
#pragma once

#include "base/http_client.h"
#include "base/id.h"
#include "services/service.h"

#define FP_AWS "the AWS code interpreter"

typedef struct {
    const fp_service *service;
    fp_http_client *client;
    bool (*is_cancelled)(void *context); /* or NULL */
    void *context;
    char id[129];
} fp_aws_session;

/* Fills in `id`. A failure leaves no session, as far as the service can still be reached. */
int fp_aws_start(fp_aws_session *session, const fp_id *place, fp_error *err);

/* Runs Python that must be harmless to run twice, and returns what it printed. */
char *fp_aws_execute(const fp_aws_session *session, const char *code, fp_error *err);

/* For both, what is already gone counts as stopped. */
int fp_aws_stop(const fp_aws_session *session, fp_error *err);
int fp_aws_stop_labelled(const fp_service *service, const fp_id *place, fp_error *err);
