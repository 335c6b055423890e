/* Paths that a project, or an earlier run in it, could have bent. */
#pragma once

#include <stdbool.h>

/*
 * Whether resolving `named`, which is absolute and shorter than PATH_MAX, looks into the workspace,
 * where anyone may have planted a link. True in doubt.
 */
bool asb_leads_through(const char *workspace, const char *named);
