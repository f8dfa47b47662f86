#include "inodes.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool append(topk_inodes *list, topk_inode inode, topk_message *error) {
  if (list->count == list->room) {
    const size_t room = 2 * list->room + 4;
    topk_inode *items = realloc(list->items, room * sizeof *items);
    if (!items)
      return TOPK_COMPLAIN(error, "out of host memory to list the input's files");
    list->items = items;
    list->room = room;
  }
  list->items[list->count++] = inode;
  return true;
}

bool topk_inodes_add(topk_inodes *list, const char *path, topk_message *error) {
  struct stat file;
  return stat(path, &file) != 0 || append(list, (topk_inode){file.st_dev, file.st_ino}, error);
}

bool topk_inodes_join(topk_inodes *list, const topk_inodes *more, topk_message *error) {
  for (size_t i = 0; i < more->count; i++)
    if (!append(list, more->items[i], error))
      return false;
  return true;
}

bool topk_inodes_hold(const topk_inodes *list, const char *path) {
  struct stat file;
  if (stat(path, &file) != 0)
    return false;
  for (size_t i = 0; i < list->count; i++)
    if (list->items[i].device == file.st_dev && list->items[i].number == file.st_ino)
      return true;
  return false;
}
