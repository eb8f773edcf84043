/* Gathers gcov's counters, which -fdata-sections names, for counters.c. 64 KiB suits any page size. */
SECTIONS
{
  .counters (NOLOAD) : ALIGN(64K)
  {
    HIDDEN(counters_start = .);
    *(.bss.__gcov0.*)
    . = ALIGN(64K);
    HIDDEN(counters_end = .);
  }
}
INSERT BEFORE .bss;
