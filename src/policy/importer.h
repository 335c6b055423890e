/* What the readers of each format share. Failure is sticky: after it, nothing more is done. */
#pragma once

#include "policy/fields.h"
#include "policy/import.h"

struct asb_importer {
    struct asb_import *import;
    struct asb_settings settings;
    const struct asb_node *root;
    int status;
    struct asb_error *error;
};

/* One key of the source. It is read by `read`, or earns the note `text`, or else is left to others.
 */
struct asb_import_key {
    const char *name;
    void (*read)(struct asb_importer *importer, const struct asb_node *value);
    enum asb_difference difference;
    const char *text; /* only if the value is not false or empty */
};

/* Goes through a mapping, which may be NULL. `keys` ends with a zeroed row. */
void asb_import_keys(struct asb_importer *importer, const struct asb_node *mapping,
                     const char *what, const struct asb_import_key *keys);

/* A text that was noted before is not repeated. */
ASB_PRINTF(4, 5)
void asb_import_note(struct asb_importer *importer, const struct asb_node *at,
                     enum asb_difference difference, const char *format, ...);

/*
 * Sets a key, or adds an entry, in JSON if it is a record. If our policy would refuse it, it
 * returns false and notes the loss as `difference`.
 */
bool asb_import_add(struct asb_importer *importer, const struct asb_node *at, enum asb_key_id id,
                    const char *text, enum asb_difference difference);

/* As asb_import_add(), without adding it. */
bool asb_import_fits(struct asb_importer *importer, const struct asb_node *at, enum asb_key_id id,
                     const char *text, enum asb_difference difference);

/* Makes a list replace the inherited one, even if it stays empty. */
void asb_import_open(struct asb_importer *importer, const struct asb_node *at, enum asb_key_id id);

/* Each reads a field of `mapping`, and gives nothing if either is absent. */
const struct asb_node *asb_import_field(const struct asb_node *mapping, const char *name);
const char *asb_import_text(struct asb_importer *importer, const struct asb_node *mapping,
                            const char *name);
bool asb_import_flag(struct asb_importer *importer, const struct asb_node *mapping,
                     const char *name);
struct asb_items asb_import_list(struct asb_importer *importer, const struct asb_node *mapping,
                                 const char *name, enum asb_node_kind kind);

/* The text of a buffer that was built for one of the calls above. */
const char *asb_import_built(struct asb_importer *importer, const struct asb_buffer *buffer);

void asb_import_srt(struct asb_importer *importer);
void asb_import_openshell(struct asb_importer *importer);
