#pragma once

/* Where a value was written. `file` is a path, a built-in profile's name, or "--flag". */
struct asb_origin {
    const char *file;
    unsigned line; /* from 1; 0 for a flag */
};
