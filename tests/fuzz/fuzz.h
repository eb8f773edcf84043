/*
 * What a target is written with. A target takes its input apart with the `take_` functions, gives
 * it to the real parser, states what MUST hold, and returns whether the parser accepted it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"

typedef struct {
    const char *name;
    bool (*run)(void);
    void (*sow)(void);
} fuzz_target;

void fuzz_register(const fuzz_target *target);

/* Defines a target; SEEDS(name) must follow. The first seed is one that the parser accepts. */
#define FUZZ(name)                                                           \
    static bool run_##name(void);                                            \
    static void sow_##name(void);                                            \
    __attribute__((constructor)) static void register_##name(void)           \
    {                                                                        \
        static const fuzz_target target = { #name, run_##name, sow_##name }; \
        fuzz_register(&target);                                              \
    }                                                                        \
    static bool run_##name(void)
#define SEEDS(name) static void sow_##name(void)

_Noreturn void fuzz_fail(const char *claim, const char *file, int line);
#define MUST(claim) ((claim) ? (void)0 : fuzz_fail(#claim, __FILE__, __LINE__))

/* The error to pass to a parser. */
extern fp_error *const fuzz_err;

/* Passes on whether a call succeeded. If it did not, it must have said why. */
bool succeeded(bool is_success);

/*
 * The input. Each piece is a block of its own with no room to spare, so that a read past its end
 * is caught, and lasts as long as the run. Past the end of the input, pieces are empty.
 */

typedef struct {
    char *data;
    size_t size;
} fuzz_bytes;

bool input_remains(void);
uint8_t take_byte(void);
fuzz_bytes take_bytes(size_t most);
fuzz_bytes take_rest(void);

/* These three go up to the next NUL. The last is NULL unless that is JSON. */
char *take_text(void);
GString *take_string(void);
json_t *take_json(void);

/* All the texts that are left. */
char **take_words(void);

/* Cuts the next piece off `rest`, of sizes that `pace` decides; 0 takes it whole. */
fuzz_bytes next_piece(fuzz_bytes *rest, uint8_t pace);

/* Frees `thing`, unless it is NULL, when the run ends. */
void *keep(void *thing, GDestroyNotify release);
GString *keep_string(GString *string);

/* Seeds. Each SEED begins one, and each PUT adds to it. */

void put_bytes(const void *data, size_t size);
#define PUT(literal) put_bytes(literal, sizeof(literal) - 1)
#define PUT_VALUE(...) put_bytes(&(__VA_ARGS__), sizeof(__VA_ARGS__))

/* Texts, each with a NUL after it. The JSON forms have ' in place of ". */
void put_texts(bool is_json, const char *const *texts);
#define PUT_TEXTS(...) put_texts(false, (const char *const[]){ __VA_ARGS__, NULL })
#define PUT_JSON(...) put_texts(true, (const char *const[]){ __VA_ARGS__, NULL })

/* A message of base/wire.h or transfer/link.h: a structure, and then a literal. */
void put_frame(uint32_t type, const void *head, size_t size, const char *tail, size_t tail_size);
#define PUT_FRAME(type, tail, ...) \
    put_frame(type, &(__VA_ARGS__), sizeof(__VA_ARGS__), tail, sizeof(tail) - 1)
#define PUT_BARE_FRAME(type, tail) put_frame(type, "", 0, tail, sizeof(tail) - 1)

void begin_seed(void);
void drop_last_byte(void);
#define SEED_BYTES(literal) (begin_seed(), PUT(literal))
#define SEED(...) (begin_seed(), PUT_TEXTS(__VA_ARGS__), drop_last_byte())
#define SEED_JSON(...) (begin_seed(), PUT_JSON(__VA_ARGS__), drop_last_byte())

/* Files and sockets, which also last as long as the run. */

int keep_fd(int fd);
int copy_fd(int fd);
int file_with(fuzz_bytes content);

/* A socket whose peer has said this, and no more. `peer`, unless NULL, gets that other end. */
int socket_with(fuzz_bytes said, int *peer);

/* All that waits at a socket. */
GString *heard_at(int socket);

/* An empty folder. When the run ends, nothing beside it may have changed. */
int work_folder(void);
const char *work_path(void);

/* Makes a file there, and its folders. */
void write_work_file(const char *path, const char *data, size_t size);

/* Properties. */

/* A tree holds only folders, files, links and whiteouts, with no set-id bit on a file. */
void must_be_plain_tree(int folder);

/* A folder holds nothing but perhaps the entry of this name. */
void must_hold_only(int folder, const char *name);

/* It can leave the server: it has a text, which is UTF-8 and can be read back. */
void must_be_json(json_t *value);

/* One line, with nothing in it that steers a terminal. */
void must_be_printable(const char *text);

/* Relative, with no ".", ".." or empty part. */
void must_be_clean_path(const char *path);

static inline fuzz_bytes bytes_of(const GString *text)
{
    return (fuzz_bytes){ text->str, text->len };
}

#define TEXT_BYTES(text) ((fuzz_bytes){ (char *)(text), strlen(text) })
