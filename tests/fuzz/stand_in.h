/*
 * The linker puts a stand-in in place of each function that would reach beyond the process; the
 * list is in CMakeLists.txt. A stand-in lies beside the target that needs it.
 */
#pragma once

/* Begins the definition of one, and has the compiler check that its type is the original's. */
#define STAND_IN(type, name, ...)   \
    __typeof__(name) __wrap_##name; \
    type __wrap_##name(__VA_ARGS__)

/* The next `connect` becomes this socket. Any other ends the run. */
void stand_in_for_server(int socket);

/* Until the run ends, a pause takes no time, and puts the clock a minute forward. */
void skip_pauses(void);
