#include "inodes.h"

#include <fcntl.h>
#include <search.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_NAMED = 3, STAMP_SIZE = 56 };

void topk_inodes_free(topk_inodes *list) {
  for (size_t i = 0; i < list->count; i++)
    free(list->items[i].path);
  free(list->items);
  tdestroy(list->tree, free);
}

typedef struct key {
  uint64_t device;
  uint64_t number;
} key;

static int compare(const void *a, const void *b) { return memcmp(a, b, sizeof(key)); }

static bool holds(const topk_inodes *list, dev_t device, ino_t number) {
  return tfind(&(key){device, number}, &list->tree, compare) != NULL;
}

static bool append(topk_inodes *list, topk_inode inode, const char *path, topk_message *error) {
  if (holds(list, inode.device, inode.number))
    return true;
  if (list->count == list->room) {
    const size_t room = 2 * list->room + 4;
    topk_inode *items = realloc(list->items, room * sizeof *items);
    if (items)
      *list = (topk_inodes){items, list->count, room, list->tree};
  }
  inode.path = list->count < list->room ? strdup(path) : NULL;
  key *its = malloc(sizeof *its);
  if (its)
    *its = (key){inode.device, inode.number};
  if (!inode.path || !its || !tsearch(its, &list->tree, compare)) {
    free(inode.path);
    free(its);
    return TOPK_COMPLAIN(error, "out of host memory to list the input's files");
  }
  list->items[list->count++] = inode;
  return true;
}

bool topk_inodes_add(topk_inodes *list, const char *path, topk_message *error) {
  struct stat file;
  if (stat(path, &file) != 0)
    return true;
  const topk_inode inode = {.device = file.st_dev,
                            .number = file.st_ino,
                            .size = file.st_size,
                            .modified = file.st_mtim,
                            .status_changed = file.st_ctim};
  return append(list, inode, path, error);
}

bool topk_inodes_join(topk_inodes *list, const topk_inodes *more, topk_message *error) {
  for (size_t i = 0; i < more->count; i++)
    if (!append(list, more->items[i], more->items[i].path, error))
      return false;
  return true;
}

bool topk_inodes_hold(const topk_inodes *list, const char *path) {
  struct stat file;
  return stat(path, &file) == 0 && holds(list, file.st_dev, file.st_ino);
}

bool topk_is_same_file(const char *path, const char *other) {
  struct stat a, b;
  return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

/* This writes the start of a file's line, and returns its length. */
static size_t write_stamp(const topk_inode *file, char stamp[STAMP_SIZE]) {
  return (size_t)snprintf(stamp, STAMP_SIZE, "%jd %jd.%09d ", (intmax_t)file->size,
                          (intmax_t)file->modified.tv_sec, (int)file->modified.tv_nsec);
}

char *topk_inodes_describe(const topk_inodes *list) {
  size_t size = 1;
  for (size_t i = 0; i < list->count; i++)
    size += STAMP_SIZE + strlen(list->items[i].path) + 1;
  char *text = calloc(size, 1), *end = text;
  for (size_t i = 0; text && i < list->count; i++) {
    end += write_stamp(&list->items[i], end);
    for (const char *letter = list->items[i].path; *letter; letter++)
      *end++ = (char)(*letter == '\n' ? ' ' : *letter);
    *end++ = '\n';
  }
  return text;
}

topk_message topk_inodes_changed(const topk_inodes *list, const char *described) {
  topk_message names = {""};
  size_t changed = 0;
  for (size_t i = 0; i < list->count; i++) {
    const topk_inode *file = &list->items[i];
    char stamp[STAMP_SIZE];
    const size_t length = write_stamp(file, stamp);
    if (strncmp(described, stamp, length) != 0 && changed++ < MOST_NAMED)
      topk_message_add(&names, "%s%s", changed > 1 ? ", " : "", file->path);
    described += strcspn(described, "\n");
    described += *described != '\0';
  }
  if (changed > MOST_NAMED)
    topk_message_add(&names, " and %zu more", changed - MOST_NAMED);
  /* If lines are left over, the first file now refers to fewer others. */
  if (changed == 0 && *described)
    topk_message_set(&names, "%s", list->items[0].path);
  return names;
}

bool topk_inode_has_changed(const topk_inode *inode) {
  /* NFS may answer stat from its cache, but it asks the server when a file is opened. */
  const int descriptor = open(inode->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0)
    return false;
  struct stat now;
  const bool has_changed =
      fstat(descriptor, &now) == 0 &&
      (now.st_size != inode->size || now.st_mtim.tv_sec != inode->modified.tv_sec ||
       now.st_mtim.tv_nsec != inode->modified.tv_nsec);
  close(descriptor);
  return has_changed;
}
