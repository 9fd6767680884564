/* What the two halves of the codec agree on. Stores hold these numbers, so they never change. */
#ifndef CODEC_FORMAT_H
#define CODEC_FORMAT_H

enum { DEEPEST_NESTING = 200 };

typedef enum tag {
  TAG_NIL,
  TAG_FALSE,
  TAG_TRUE,
  TAG_INTEGER,
  TAG_FLOAT,
  TAG_STRING,
  TAG_TABLE,
  TAG_END,
  TAG_NULL,
  TAG_MARKED, /* plus a mark: a table with one of weir's own metatables */
} tag;

typedef enum mark { MARK_ARRAY, MARK_ROW, MARK_RESPONSE, MARK_ERROR, MARK_COUNT } mark;

/* Each metatable's `__name`, and where it is kept. */
static const struct {
  const char *name, *module, *field;
} MARKS[MARK_COUNT] = {
    {"weir.json.array", "weir.driver.json", "array_metatable"},
    {"weir.csv.row", "weir.csv.columns", "Row"},
    {"weir.http.response", "weir.http.response", "Response"},
    {"weir.error", "weir.core", "error_metatable"},
};

#endif
