/* Hints for the few functions that every task passes through. */
#ifndef WEIR_HINTS_H
#define WEIR_HINTS_H

/* Everything that the function calls is inlined, across files, except what is WEIR_OUT_OF_LINE. */
#define WEIR_HOT __attribute__((flatten))

#define WEIR_OUT_OF_LINE __attribute__((noinline))

/* As WEIR_OUT_OF_LINE, and its callers are laid out for not calling it. */
#define WEIR_RARE __attribute__((noinline, cold))

#define WEIR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WEIR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#endif
