#pragma once

/* Kills and reaps everything beneath this process, a subreaper. Returns how many it reaped. */
int fp_descendants_end(void);

/* The same, but it does not wait for those that it may not kill, such as what sudo started. */
void fp_descendants_end_own(void);
