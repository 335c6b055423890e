/*
 * Package caches that a run can read and seem to change. Scratch starts with one link to the real
 * cache. Before anything is changed through such a link, it is unfolded: a link to a folder becomes
 * a folder of links, and a link to a file becomes a copy. The real cache is never written.
 */
#pragma once

#include "broker/call.h"

/*
 * Whether the link at `path` stands in scratch for a "~/" path that the policy lets the run change.
 * If so, this writes that `real` path, which is meant even by a call that follows no link.
 */
bool asb_overlay_mirrors(const struct asb_broker *broker, const char *path, char real[PATH_MAX]);

/* Unfolds the link at `path`, whose contents are `target`, and returns whether it did. */
bool asb_overlay_unfold(const struct asb_broker *broker, const char *path, const char *target);
