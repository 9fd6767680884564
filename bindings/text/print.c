#include "print.h"

#include <string.h>

#include "label.h"
#include "mask.h"

enum { PIECE_SIZE = 1024 };

/* An error may hold anything that a server or a file has said. */
static void print_visibly(FILE *out, const char *text) {
  while (*text) {
    size_t plain = 0;
    while (text[plain] &&
           (text[plain] == '\n' || text[plain] == '\t' || !label_control_length(text + plain)))
      plain++;
    fwrite(text, 1, plain, out);
    text += plain;
    for (size_t left = *text ? label_control_length(text) : 0; left > 0; left--) {
      fprintf(out, "\\x%02X", (unsigned char)*text++);
    }
  }
}

void print_masked(FILE *out, const char *text) {
  masker source = {.text = text, .length = strlen(text)};
  char piece[PIECE_SIZE + 1];
  size_t carried = 0;
  for (size_t length = PIECE_SIZE; length == PIECE_SIZE;) {
    length = carried + mask_read(&source, piece + carried, PIECE_SIZE - carried);
    /* A control character of two bytes must not be split between pieces. */
    carried = length == PIECE_SIZE && piece[length - 1] == '\xC2';
    piece[length - carried] = '\0';
    print_visibly(out, piece);
    piece[0] = '\xC2';
  }
}
