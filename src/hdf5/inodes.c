#include "inodes.h"

#include <search.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_NAMED = 3 };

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
  for (char *letter = inode.path; (letter = strchr(letter, '\n'));)
    *letter = ' ';
  list->items[list->count++] = inode;
  return true;
}

bool topk_inodes_add(topk_inodes *list, const char *path, topk_message *error) {
  struct stat file;
  if (stat(path, &file) != 0)
    return true;
  topk_inode inode = {.device = file.st_dev, .number = file.st_ino};
  snprintf(inode.stamp, sizeof inode.stamp, "%jd %jd.%09d ", (intmax_t)file.st_size,
           (intmax_t)file.st_mtim.tv_sec, (int)file.st_mtim.tv_nsec);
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

char *topk_inodes_describe(const topk_inodes *list) {
  size_t size = 1;
  for (size_t i = 0; i < list->count; i++)
    size += strlen(list->items[i].stamp) + strlen(list->items[i].path) + 1;
  char *text = calloc(size, 1), *end = text;
  for (size_t i = 0; text && i < list->count; i++)
    end = stpcpy(stpcpy(stpcpy(end, list->items[i].stamp), list->items[i].path), "\n");
  return text;
}

topk_message topk_inodes_changed(const topk_inodes *list, const char *described) {
  topk_message names = {""};
  size_t changed = 0;
  for (size_t i = 0; i < list->count; i++) {
    const topk_inode *file = &list->items[i];
    if (strncmp(described, file->stamp, strlen(file->stamp)) != 0 && changed++ < MOST_NAMED)
      topk_message_add(&names, "%s%s", changed > 1 ? ", " : "", file->path);
    described += strcspn(described, "\n");
    described += *described != '\0';
  }
  if (changed > MOST_NAMED)
    topk_message_add(&names, " and %zu more", changed - MOST_NAMED);
  /* The first file now leads to fewer. */
  if (changed == 0 && *described)
    topk_message_set(&names, "%s", list->items[0].path);
  return names;
}
