/* Bytes as text: comparing, decoding, and showing them without loss or harm. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

bool asb_text_starts(const char *text, const char *prefix);
bool asb_text_ends(const char *text, const char *suffix);

/* Either may be NULL, which is the same only as NULL. */
bool asb_text_same(const char *one, const char *other);

/* Whether `text` matches one of the fnmatch(3) patterns in a table that ends with NULL. */
bool asb_text_among(const char *text, const char *const *patterns);

/* Decodes one strict UTF-8 character from `length` > 0 bytes. Returns its size, or 0 if invalid. */
size_t asb_text_decode(const char *bytes, size_t length, uint32_t *character);

/*
 * Appends a form that is safe on a terminal and stays on one line: control characters, direction
 * overrides, invisible characters and invalid bytes become \n, \t, \r or \xNN.
 */
void asb_text_printable(struct asb_buffer *out, const char *text);

/*
 * Whether `text` holds what that would escape; *character is then the first. One joiner (U+200C or
 * U+200D) after a character outside ASCII does not count: emoji and some scripts are spelled so.
 */
bool asb_text_hides(const char *text, uint32_t *character);

/*
 * Appends a quoted JSON string in RFC 8785 form. JSON cannot hold arbitrary bytes, so each byte
 * that is not UTF-8, or is part of a U+FFFD, becomes U+FFFD and two lower-case hex digits.
 */
void asb_text_json(struct asb_buffer *out, const char *bytes, size_t length);

/* Undoes the U+FFFD escapes of asb_text_json() in a decoded JSON string, in place. */
void asb_text_restore(char *text);
