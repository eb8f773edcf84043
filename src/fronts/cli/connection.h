/* The server's side of one connection from the `forkpen` program. */
#pragma once

#include "base/client_protocol.h"
#include "base/wire.h"
#include "fronts/cli/session.h"
#include "live/command/attachment.h"

typedef struct {
    int socket;
    fp_client_message type;
} fp_output_channel;

typedef struct {
    fp_attachment attachment; /* first, so that its methods can find the rest */
    fp_session session;
    fp_message greeting;
    fp_hello hello;
    fp_output_channel channels[2];
} fp_connection;

/*
 * Takes the socket, checks who is calling and reads the greeting. NULL if that fails. A client of
 * another version gives a connection with no arguments, which can only be told to retry or refused.
 */
fp_connection *fp_connection_accept(int socket);
bool fp_connection_is_same_version(const fp_connection *connection);

/* Each of these three ends the conversation. */
void fp_connection_finish(fp_connection *connection, int status, bool server_is_leaving);
void fp_connection_refuse(fp_connection *connection, const char *reason);
void fp_connection_ask_retry(fp_connection *connection);

void fp_connection_free(fp_connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_connection, fp_connection_free)
