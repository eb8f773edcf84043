/*
 * The disk that a sandbox takes: its layer, and the deleted files that it holds open. Surveying
 * them is dear, so between surveys it is assumed to have taken all that the file system lost.
 */
#pragma once

#include "limits/meter.h"

typedef struct fp_disk_meter fp_disk_meter;

fp_disk_meter *fp_disk_meter_new(const fp_watchdog_target *target);
void fp_disk_meter_free(fp_disk_meter *meter);

/* Updates `*bytes` if a survey ends, and returns how many microseconds to wait. */
gint64 fp_disk_meter_read(fp_disk_meter *meter, int64_t *bytes);

/* As a command ends: updates `*bytes` if they could be over the limit. */
void fp_disk_meter_read_last(fp_disk_meter *meter, bool quiet, int64_t *bytes);

/* The next survey comes as soon as if the limit were near. */
void fp_disk_meter_follow(fp_disk_meter *meter);
