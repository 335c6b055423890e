/* What `verify` found by replaying a run, and by checking the runs below it. */
#pragma once

#include "ledger/family.h"
#include "ledger/replay.h"

/* These append indented lines. */
void asb_inquest_replay_text(struct asb_buffer *out, const struct asb_replay *replay);
void asb_inquest_family_text(struct asb_buffer *out, const struct asb_family *family);

/* These append the members "replay" and "children". */
void asb_inquest_replay_json(struct asb_buffer *out, const struct asb_replay *replay);
void asb_inquest_family_json(struct asb_buffer *out, const struct asb_family *family);
