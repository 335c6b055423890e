/* Classes of bytes that the parsers in this folder share. None depends on the locale. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool asb_syntax_digit(unsigned char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool asb_syntax_letter(unsigned char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static inline bool asb_syntax_blank(unsigned char byte)
{
    return byte == ' ' || byte == '\t';
}

/* RFC 9110's tchar. */
static inline bool asb_syntax_token(unsigned char byte)
{
    return asb_syntax_letter(byte) || byte == '-' || asb_syntax_digit(byte) ||
           (byte && strchr("!#$%&'*+.^_`|~", byte));
}

/* What a field's value may hold: anything but control bytes, of which the tab is allowed. */
static inline bool asb_syntax_value(unsigned char byte)
{
    return (byte >= ' ' && byte != 0x7f) || byte == '\t';
}

/* The value of a hexadecimal digit, or -1. */
static inline int asb_syntax_hex(unsigned char byte)
{
    if (asb_syntax_digit(byte))
        return byte - '0';
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'f' ? (byte | 0x20) - 'a' + 10 : -1;
}
