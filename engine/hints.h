/* Hints for the few functions that every task passes through. */
#ifndef WEIR_HINTS_H
#define WEIR_HINTS_H

/* Everything that it calls is inlined, across files, but for what is marked as the other. */
#define WEIR_HOT __attribute__((flatten))
#define WEIR_OUT_OF_LINE __attribute__((noinline))

#endif
