/* Why this machine might refuse a user namespace. */
#pragma once

#include <stdbool.h>

/* One line with the likely cause and its fix. */
const char *fp_userns_advice(void);

/* The same from the files under `proc`, or NULL if nothing there stands in the way. */
const char *fp_userns_obstacle(int proc);

/* Whether AppArmor denies them to a program that has no profile, as on Ubuntu 24.04. */
bool fp_userns_needs_profile(int proc);
