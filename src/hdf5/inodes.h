/* A list of files that knows them by any name. */
#ifndef TOPK_HDF5_INODES_H
#define TOPK_HDF5_INODES_H

#include <sys/types.h>

#include "message.h"

typedef struct topk_inode {
  dev_t device;
  ino_t number;
} topk_inode;

/* Starts as zeros. The owner frees the items. */
typedef struct topk_inodes {
  topk_inode *items;
  size_t count;
  size_t room;
} topk_inodes;

/* These fail only for lack of memory. A path that leads nowhere adds nothing. */
bool topk_inodes_add(topk_inodes *list, const char *path, topk_message *error);
bool topk_inodes_join(topk_inodes *list, const topk_inodes *more, topk_message *error);

bool topk_inodes_hold(const topk_inodes *list, const char *path);

#endif
