#pragma once

/* Drops some of the ledger's rows and jobs' logs that are past the retention setting. */
void fp_retention_tick(void);
