/* How the floors below reach this one. */
#ifndef BINDINGS_REPORT_HOOKS_H
#define BINDINGS_REPORT_HOOKS_H

#include "bindings/base/runtime.h"

/* Installs the hooks. Call it before any Lua runs. */
void report_install_hooks(runtime *rt);

#endif
