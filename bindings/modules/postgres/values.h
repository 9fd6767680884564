/* Lua values as PostgreSQL's text, and back. */
#ifndef POSTGRES_VALUES_H
#define POSTGRES_VALUES_H

#include "connection.h"

/* The arrays that libpq takes. */
typedef struct parameters {
  int count;
  const char **values;
  int *lengths, *formats;
} parameters;

/* Reads the values from `first` to the top of the stack, and pushes a userdata that holds the
 * result. Raises for a value that cannot be sent. */
parameters values_read_parameters(lua_State *L, int first);

/* Pushes a row of `self->result` as a table by column name, with no entry for NULL. */
void values_push_row(lua_State *L, connection *self, int row);

/* Pushes the type of each column that is left as text although it is of another type, by the
 * column's name; or nil if there is none. */
void values_push_other_types(lua_State *L, const PGresult *result);

/* driver.array(list, is_bytes, null, delimiter) */
int values_array(lua_State *L);

/* connection:value(text, type) */
int values_value(lua_State *L);

#endif
