/* Getting the parts from their makers. Nothing here checks what arrives. */
#pragma once

#include "classifier/bundle.h"

/* Has the user's own pip, as it is configured, put ONNX Runtime's wheel into `folder`. */
ASB_MUST_CHECK int asb_download_wheel(const char *folder, struct asb_error *error);

/* Takes the library out of this architecture's wheel in `folder`. -ENOENT if there is none. */
ASB_MUST_CHECK int asb_unpack_runtime(const char *folder, struct asb_buffer *bytes,
                                      struct asb_error *error);

/* From the model hub, or HF_ENDPOINT. */
ASB_MUST_CHECK int asb_download_part(enum asb_part part, struct asb_buffer *bytes,
                                     struct asb_error *error);
