#pragma once

#include "decide/query.h"

/* Follows the links in a query about a file, and adds the facts that the broker would find. */
void asb_query_locate_file(struct asb_query *query, const struct asb_wording *wording);
