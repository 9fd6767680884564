#ifndef BINDINGS_TEXT_CHUNK_NAME_H
#define BINDINGS_TEXT_CHUNK_NAME_H

/* Chunks of weir's own Lua have names that begin with this. */
#define BUNDLED_CHUNK_PREFIX "=weir:"

#endif
