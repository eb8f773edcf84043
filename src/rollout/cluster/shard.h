/* A pod's part: an ordinary rollout of one shard, whose records go to its log in the bucket. */
#pragma once

#include "core/tool.h"

#define FP_KEY_VARIABLE "OPENAI_API_KEY"

enum {
    FP_ORDERS_FORMAT = 1
};

/* They are {format, run, shards, storage, bucket, key?, args, parcels}. */
bool fp_orders_are_understood(const json_t *orders);

/* After a failure that another pod need not share, the call's details have `may_retry`. */
int fp_shard_work(fp_call *call, json_t *orders, int64_t number, fp_error *err);
