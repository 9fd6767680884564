#include "private_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

/* Closing a descriptor drops every lock that the process has on the file. The mutex keeps another
 * thread from opening the new file with SQLite before that. */
void private_file_create(const char *path) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  if (access(path, F_OK) != 0 && errno == ENOENT) {
    /* O_EXCL would refuse a link to a file that is yet to be made. */
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor >= 0) close(descriptor);
  }
  pthread_mutex_unlock(&mutex);
}
