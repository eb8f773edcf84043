#include "lua/line.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "code/protocol.h"
#include "lua/memory.h"

static json_t *request;

const json_t *fp_line_receive(void)
{
    char digits[FP_REQUEST_DIGITS + 1] = "";
    if (fread(digits, FP_REQUEST_DIGITS, 1, stdin) != 1)
        exit(0);
    size_t size = strtoul(digits, NULL, 16);
    char *text = malloc(size);
    json_decref(request);
    if (!text || fread(text, size, 1, stdin) != 1 || !(request = json_loadb(text, size, 0, NULL)))
        exit(1);
    free(text);
    return request;
}

void fp_line_send(int stream, json_t *message)
{
    const char *mark = json_string_value(json_object_get(request, "mark"));
    char *text = json_dumps(message, JSON_COMPACT);
    fflush(stdout);
    for (size_t start = 0, size = text ? strlen(text) : 0; start < size; start += FP_PIECE_BYTES) {
        size_t left = size - start;
        char place = left <= FP_PIECE_BYTES ? (start ? FP_PIECE_LAST : FP_PIECE_WHOLE)
                                            : (start ? FP_PIECE_NEXT : FP_PIECE_FIRST);
        struct iovec frame[] = { { (char *)mark, strlen(mark) },
                                 { &place, 1 },
                                 { text + start, left < FP_PIECE_BYTES ? left : FP_PIECE_BYTES },
                                 { "\n", 1 } };
        if (writev(stream, frame, sizeof frame / sizeof *frame) < 0)
            exit(1);
    }
    fp_memory_give_back(text);
    json_decref(message);
}

json_t *fp_line_text(const char *text, size_t size)
{
    json_t *string = json_stringn(text, size);
    char *ascii = string ? NULL : malloc(size);
    for (size_t i = 0; ascii && i < size; i++)
        ascii[i] = (char)(text[i] & 0x80 ? '?' : text[i]);
    string = ascii ? json_stringn(ascii, size) : string;
    free(ascii);
    return string;
}
