/*
 * Kept homes, in the state folder. No sandbox reaches them: a run gets copies.
 *
 *   homes/1/NAME/login.json             see profile_login.h
 *   homes/1/NAME/projects/ID/workspace  its path
 *   homes/1/NAME/projects/ID/files/     see profile_project.h
 */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "base/state.h"

#define ASB_HOMES_FOLDER "homes/1"
#define ASB_HOME_LOGIN "login.json"
#define ASB_HOME_PROJECTS "projects"
#define ASB_HOME_WORKSPACE "workspace"
#define ASB_HOME_FILES "files"

/* Each returns a folder, which it makes if need be. */
ASB_MUST_CHECK int asb_home_open(const struct asb_state *state, const char *name);
ASB_MUST_CHECK int asb_home_open_project(int home, const char *workspace);

/* Returns a descriptor that holds the folder's lock until it is closed. -EWOULDBLOCK unless `wait`.
 */
ASB_MUST_CHECK int asb_home_lock(int folder, bool wait);

/* The folder that holds the relative `path`, made if need be. -ELOOP if a link is in the way. */
ASB_MUST_CHECK int asb_home_open_parent(int top, const char *path);

/* Opens a regular file, reached by no link, for reading. -ENODEV if it is something else. */
ASB_MUST_CHECK int asb_home_open_file(int top, const char *path);

/* Appends the names in a folder, sorted. One that is missing has none. */
ASB_MUST_CHECK int asb_home_list(int folder, const char *path, struct asb_list *names);
