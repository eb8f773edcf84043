/* Requests to the real listener and its routes, over a pair of sockets. */
#pragma once

#include "core/tool.h"
#include "fuzz.h"

#define ID "0123456789abcdef0123456789abcdef" /* of the one sandbox */
#define TOKEN "fp_good"
#define ACCESS "access"

#define TO(line) line " HTTP/1.1\nHost: localhost:1"
#define AS_BEARER(line) TO(line) "\nAuthorization: Bearer " TOKEN
#define WITH_KEY(line) TO(line) "\nX-API-Key: " TOKEN
#define INSIDE(port, line) \
    line " HTTP/1.1\nHost: " port "-" ID ".a.example\nX-Access-Token: " ACCESS
#define UNARY(method)                \
    INSIDE("49983", "POST /" method) \
    "\nContent-Type: application/json\nAuthorization: Basic dXNlcjo="
#define STREAM(method) INSIDE("49983", "POST /" method) "\nContent-Type: application/connect+json"

/* Makes a tool's result from valid arguments. It may be on a conduit's thread. */
typedef json_t *fuzz_tool(const fp_caller *caller, const fp_tool *tool, json_t *args,
                          fp_error *err);

/* Until the run ends. */
void stand_in_for_tools(fuzz_tool *instead);
bool tools_have_stand_in(void);

/* Adds the body's length and, if it needs one, its frame. */
GString *make_request(const char *head, fuzz_bytes body);

/* A Connect frame. */
void append_frame(GString *frames, fuzz_bytes message);

typedef enum {
    LONE_SERVER,
    PUBLIC_DOOR, /* of a cluster's member */
    MEMBERS_DOOR,
} fuzz_listener;

/* The whole reply. A client that `stays` does not hang up, and so hears a stream to its end. */
GString *serve(fuzz_listener which, const GString *request, bool stays);

/* The body of a reply that is well-formed and stands alone; NULL if it was cut off. */
GString *body_of(const GString *reply, const char *method);
