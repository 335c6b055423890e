/* Policies of other sandboxes, turned into ours. docs/import.md says how each key is read. */
#pragma once

#include "base/buffer.h"
#include "policy/settings.h"

/* How the result differs from its source in one respect. */
enum asb_difference {
    ASB_DIFFERENCE_LOOSER,
    ASB_DIFFERENCE_STRICTER,
    ASB_DIFFERENCE_IGNORED, /* it has no bearing on what is allowed here */
};

struct asb_import_note {
    enum asb_difference difference;
    unsigned line;
    char *text; /* may quote hostile bytes */
};

/* A zeroed one is ready. */
struct asb_import {
    struct asb_buffer policy;      /* YAML that loads, with the notes as its last lines */
    struct asb_import_note *notes; /* the looser ones first */
    size_t note_count;
};

const char *asb_difference_name(enum asb_difference difference);

/* `format` is "srt" or "openshell", or it fails with -ENOTSUP. -EINVAL if `bytes` are not such. */
ASB_MUST_CHECK int asb_import(const char *format, const struct asb_buffer *bytes, const char *name,
                              struct asb_import *import, struct asb_error *error);

void asb_import_release(struct asb_import *import);
