#include "secret_names.h"

#include <string.h>

#include "ascii.h"

/* A name's letters in lower case, so that "api_key", "api-key" and "apiKey" are the same. */
typedef struct letters {
  char text[MAX_SECRET_NAME_LENGTH + 1];
  size_t length, last_word;
} letters;

static void read_letters(letters *to, const char *name, size_t length) {
  for (size_t i = length > MAX_SECRET_NAME_LENGTH ? length - MAX_SECRET_NAME_LENGTH : 0; i < length;
       i++) {
    if (!ascii_is_letter(name[i])) continue;
    bool begins_word = i == 0 || !ascii_is_letter(name[i - 1]);
    if (!begins_word && ascii_is_upper(name[i])) {
      begins_word = ascii_is_lower(name[i - 1]) || (i + 1 < length && ascii_is_lower(name[i + 1]));
    }
    if (begins_word) to->last_word = to->length;
    to->text[to->length++] = ascii_lower(name[i]);
  }
}

static bool has_last_word(const letters *name, const char *const words[]) {
  while (*words && strcmp(name->text + name->last_word, *words) != 0) words++;
  return *words != NULL;
}

static bool has_part(const letters *name, const char *const parts[]) {
  while (*parts && !strstr(name->text, *parts)) parts++;
  return *parts != NULL;
}

static bool has_ending(const letters *name, const char *const endings[]) {
  for (; *endings; endings++) {
    size_t length = strlen(*endings);
    if (length <= name->length && !strcmp(name->text + name->length - length, *endings)) break;
  }
  return *endings != NULL;
}

bool secret_name(const char *name, size_t length) {
  static const char *const places[] = {"file", "path", "dir", "stdin", NULL};
  static const char *const parts[] = {"password",  "passwd",        "passphrase",
                                      "secret",    "authorization", "apikey",
                                      "accesskey", "privatekey",    NULL};
  static const char *const endings[] = {"token",  "credential", "credentials",
                                        "cookie", "keypem",     NULL};
  static const char *const last_words[] = {"key", "auth", NULL};
  /* Alone, "pass" and "pwd" more often mean a round and the working directory. */
  static const char *const abbreviations[] = {"pass", "pwd", NULL};
  letters read = {0};
  read_letters(&read, name, length);
  if (has_last_word(&read, places)) return false;
  /* Kafka's sasl.jaas.config and sasl.oauthbearer.config have a login inside. */
  bool is_login = !strncmp(read.text, "sasl", 4) && !strcmp(read.text + read.last_word, "config");
  return is_login || has_part(&read, parts) || has_ending(&read, endings) ||
         has_last_word(&read, last_words) ||
         (read.last_word > 0 && has_last_word(&read, abbreviations));
}

bool secret_option(const char *word, size_t length) {
  if (length < 2 || length > MAX_SECRET_NAME_LENGTH || word[0] != '-') return false;
  for (size_t i = 0; i < length; i++) {
    if (!ascii_is_alphanumeric(word[i]) && !ascii_is_among(word[i], "-_.")) return false;
  }
  bool is_switch = length > strlen("--no-") && !memcmp(word, "--no-", strlen("--no-"));
  return !is_switch && secret_name(word, length);
}
