#include "messages.h"

#include <lauxlib.h>
#include <msgpack.h>

#include "../common/out_of_memory.h"
#include "../common/writer.h"
#include "weir.h"

static int append(void *out, const char *bytes, size_t length) {
  put(out, bytes, length);
  return 0;
}

static void pack(lua_State *L, msgpack_packer *packer, int index);

/* A table with a first entry is a list, and one that is empty passes for both. */
static void pack_table(lua_State *L, msgpack_packer *packer, int index) {
  if (!lua_checkstack(L, 4)) raise_out_of_memory(L);
  size_t count = lua_rawlen(L, index);
  if (count > 0) {
    msgpack_pack_array(packer, count);
    for (size_t position = 1; position <= count; position++, lua_pop(L, 1)) {
      lua_rawgeti(L, index, (lua_Integer)position);
      pack(L, packer, lua_gettop(L));
    }
    return;
  }
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) count++;
  msgpack_pack_map(packer, count);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    pack(L, packer, lua_gettop(L) - 1);
    pack(L, packer, lua_gettop(L));
  }
}

static void pack(lua_State *L, msgpack_packer *packer, int index) {
  switch (lua_type(L, index)) {
    case LUA_TTABLE: pack_table(L, packer, index); break;
    case LUA_TSTRING:
      msgpack_pack_str_with_body(packer, lua_tostring(L, index), lua_rawlen(L, index));
      break;
    case LUA_TBOOLEAN:
      (lua_toboolean(L, index) ? msgpack_pack_true : msgpack_pack_false)(packer);
      break;
    default:
      if (lua_isinteger(L, index)) {
        msgpack_pack_int64(packer, lua_tointeger(L, index));
      } else {
        msgpack_pack_double(packer, luaL_checknumber(L, index));
      }
  }
}

int messages_pack(lua_State *L) {
  writer out;
  writer_open(&out, L);
  msgpack_packer packer;
  msgpack_packer_init(&packer, &out, append);
  pack(L, &packer, 1);
  lua_pushlstring(L, out.text, out.length);
  return 1;
}

/* The library bounds the depth. */
static void push(lua_State *L, const msgpack_object *value) {
  if (!lua_checkstack(L, 4)) raise_out_of_memory(L);
  const msgpack_object_union *as = &value->via;
  switch (value->type) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: lua_pushinteger(L, as->i64); break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64: lua_pushnumber(L, as->f64); break;
    case MSGPACK_OBJECT_STR: lua_pushlstring(L, as->str.ptr, as->str.size); break;
    case MSGPACK_OBJECT_ARRAY:
      lua_createtable(L, (int)as->array.size, 0);
      for (uint32_t i = 0; i < as->array.size; i++) {
        push(L, &as->array.ptr[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
      }
      break;
    case MSGPACK_OBJECT_MAP:
      lua_createtable(L, 0, (int)as->map.size);
      for (uint32_t i = 0; i < as->map.size; i++) {
        push(L, &as->map.ptr[i].key);
        push(L, &as->map.ptr[i].val);
        lua_rawset(L, -3);
      }
      break;
    default: lua_pushboolean(L, value->type == MSGPACK_OBJECT_BOOLEAN && as->boolean);
  }
}

static int push_whole(lua_State *L) {
  push(L, lua_touserdata(L, 1));
  return 1;
}

int messages_unpack(lua_State *L) {
  size_t length = 0;
  const char *bytes = luaL_checklstring(L, 1, &length);
  msgpack_unpacked tree;
  msgpack_unpacked_init(&tree);
  msgpack_unpack_return outcome = msgpack_unpack_next(&tree, bytes, length, NULL);
  if (outcome == MSGPACK_UNPACK_NOMEM_ERROR) return raise_out_of_memory(L);
  if (outcome != MSGPACK_UNPACK_SUCCESS) {
    weir_push_error(L, "parse", "Redis has sent what weir's script does not write");
    return lua_error(L);
  }
  lua_pushcfunction(L, push_whole);
  lua_pushlightuserdata(L, &tree.data);
  int status = lua_pcall(L, 1, 1, 0);
  msgpack_unpacked_destroy(&tree);
  return status == LUA_OK ? 1 : lua_error(L);
}
