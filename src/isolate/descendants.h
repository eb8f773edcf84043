#pragma once

/* Kills and reaps everything beneath this process, a subreaper. Returns how many it reaped. */
int fp_descendants_end(void);
