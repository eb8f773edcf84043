#include "code/drivers.h"

/* cmake/code.cmake says where they are. */
#define EMBED(symbol, file)                                                                      \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n" #symbol ": .incbin \"" DRIVERS "/" file \
            "\"\n.byte 0\n.popsection")

EMBED(fp_driver_python, "python.py");
EMBED(fp_driver_warm_python, "warm.py");
EMBED(fp_driver_node, "node.js");
EMBED(fp_driver_bash, "bash.sh");
