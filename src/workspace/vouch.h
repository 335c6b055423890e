/* Telling which items of an earlier snapshot still hold. Most of a warm one's time is here. */
#pragma once

#include "workspace/inventory.h"

struct asb_voucher;

/*
 * Returns what `ask` does. While it runs, other cores look at the items of `known` in their order,
 * so that most answers are there before it asks.
 */
ASB_MUST_CHECK int asb_voucher_serve(const struct asb_snapshot *known, int top,
                                     int (*ask)(struct asb_voucher *voucher, void *context),
                                     void *context);

/* Whether the stamp of that file or folder still fits. */
bool asb_voucher_file(struct asb_voucher *voucher, size_t index);
bool asb_voucher_folder(struct asb_voucher *voucher, size_t index);
