/* This driver's side of code/protocol.h. */
#pragma once

#include <jansson.h>

/* Exits when there are no more. It lasts until the next. */
const json_t *fp_line_receive(void);

/* Takes over the message. */
void fp_line_send(int stream, json_t *message);

/* Text that is not UTF-8 loses its other bytes. */
json_t *fp_line_text(const char *text, size_t size);
