/* Only a process inside a network namespace can make sockets in it, so init does for the server. */
#pragma once

/* The proxy's listening socket. */
int fp_sockets_listen(void);

/* Answers one request. Returns the channel, or -1 once the server has closed it. */
int fp_sockets_answer(int channel);
