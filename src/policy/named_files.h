/* The files that a policy names and trusts, such as a CA or an approver's key. None is read. */
#pragma once

#include "policy/settings.h"

/* Makes the names in one layer absolute. `folder` holds the file that the layer came from. */
ASB_MUST_CHECK int asb_named_files_locate(struct asb_settings *layer, const char *folder,
                                          const char *home, struct asb_document *nodes,
                                          struct asb_error *error);

/* Adds those of the merged settings to policy->files, and the secret ones to policy->secrets. */
ASB_MUST_CHECK int asb_named_files_list(struct asb_policy *policy, struct asb_error *error);
