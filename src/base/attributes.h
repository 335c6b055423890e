/* Compiler attributes, and the one array macro. */
#pragma once

#define ASB_MUST_CHECK __attribute__((warn_unused_result))
#define ASB_PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))
/* Calls `release` with the variable's address when it leaves scope. */
#define ASB_AUTO(release) __attribute__((cleanup(release)))
#define ASB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
