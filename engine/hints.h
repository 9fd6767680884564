/* Hints for the few functions that every task passes through. */
#ifndef WEIR_HINTS_H
#define WEIR_HINTS_H

/* Everything that the function calls is inlined, across files, except what is WEIR_OUT_OF_LINE. */
#define WEIR_HOT __attribute__((flatten))

#define WEIR_OUT_OF_LINE __attribute__((noinline))

#endif
