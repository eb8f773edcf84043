/* A model behind an OpenAI-compatible chat completions endpoint. */
#pragma once

#include "base/http_client.h"
#include "core/tool.h"

/* For a tool that talks to one; fp_model_from_call reads them. */
/* clang-format off */
#define FP_MODEL_ARGS                                                                              \
    { "model", FP_STRING, "The model's name at the endpoint", .role = FP_OPERATOR },               \
    { "endpoint", FP_STRING, "The API's base URL, such as http://127.0.0.1:8000/v1; by default "   \
      "$OPENAI_BASE_URL", .role = FP_OPERATOR },                                                   \
    { "api_key_env", FP_STRING, "The variable that holds its key; by default OPENAI_API_KEY",      \
      .role = FP_OPERATOR },                                                                       \
    { "sampling", FP_STRING_MAP, "Members of each request, such as temperature=0.7. A value that " \
      "is not JSON is a string", .role = FP_OPERATOR },                                            \
    { "stream", FP_BOOLEAN, "Ask for replies as event streams", .role = FP_OPERATOR },             \
    { "model_timeout_s", FP_DURATION, "For one request; 10m", .role = FP_OPERATOR },               \
    { "model_retries", FP_INTEGER, "Further tries, with growing pauses, after a lost connection, " \
      "408, 429 or 5xx; 6", .role = FP_OPERATOR }

/* The same as a command's options. */
#define FP_MODEL_FLAGS                            \
    { "--model", "NAME", "model" },               \
    { "--endpoint", "URL", "endpoint" },          \
    { "--api-key-env", "NAME", "api_key_env" },   \
    { "--sampling", "NAME=VALUE", "sampling" },   \
    { "--stream", NULL, "stream" },               \
    { "--model-timeout", "D", "model_timeout_s" }, \
    { "--model-retries", "N", "model_retries" }
/* clang-format on */

/* It never changes, so threads may share it. */
typedef struct {
    char *name;
    char *url;
    char *key;        /* or NULL */
    json_t *sampling; /* an object */
    bool stream;
    double timeout_s;
    unsigned tries;
} fp_model;

/* Also keeps the key out of the call's ledger row. */
fp_model *fp_model_from_call(const fp_call *call, fp_error *err);
void fp_model_free(fp_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_model, fp_model_free)

/* Whether text holds the key. A word such as "EMPTY", which local servers take, is no secret. */
bool fp_model_key_is_in(const fp_model *model, const char *text);
void fp_model_scrub(const fp_model *model, GString *text);

typedef struct {
    json_t *messages;
    json_t *tools;           /* or NULL */
    json_t *overrides;       /* members that replace the model's sampling options, or NULL */
    fp_http_client *client;  /* or NULL */
    const fp_caller *caller; /* whose leaving ends the wait */
    /* From an earlier reply: an endpoint reads it back under no other. With NULL it gets both. */
    const char *reasoning_name;
} fp_model_question;

typedef struct {
    /*
     * {role, content, reasoning_content?, tool_calls?}, fit to send back. Each call has an id that
     * no other in the conversation has, a name, and `arguments` as text, which may not be JSON.
     */
    json_t *message;
    /*
     * As far as the endpoint gave them: finish_reason, prompt_tokens, completion_tokens,
     * cached_tokens, prompt_token_ids, completion_token_ids and logprobs.
     */
    json_t *metrics;
    const char *reasoning_name; /* the endpoint's for reasoning_content, or NULL; static */
} fp_model_reply;

void fp_model_reply_clear(fp_model_reply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_model_reply, fp_model_reply_clear)

/*
 * Fails as too_large if the conversation is longer than the model takes, as denied or not_found if
 * asking again is of no use, and otherwise as unavailable. No reply or error holds the key.
 */
int fp_model_ask(const fp_model *model, const fp_model_question *question, fp_model_reply *reply,
                 fp_error *err);
