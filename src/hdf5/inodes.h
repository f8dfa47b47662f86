/* A list of files that knows them by any name, and can tell later whether they have changed. */
#ifndef TOPK_HDF5_INODES_H
#define TOPK_HDF5_INODES_H

#include <sys/types.h>

#include "message.h"

typedef struct topk_inode {
  dev_t device;
  ino_t number;
  char stamp[56]; /* "SIZE SECONDS.NANOSECONDS ", as it was when the file was added */
  char *path;
} topk_inode;

/* Starts as zeros, and holds each file once. */
typedef struct topk_inodes {
  topk_inode *items;
  size_t count;
  size_t room;
  void *tree; /* of tsearch, with a key for each item */
} topk_inodes;

void topk_inodes_free(topk_inodes *list);

/* These fail only for lack of memory. A path that leads nowhere adds nothing. */
bool topk_inodes_add(topk_inodes *list, const char *path, topk_message *error);
bool topk_inodes_join(topk_inodes *list, const topk_inodes *more, topk_message *error);

bool topk_inodes_hold(const topk_inodes *list, const char *path);

/* False if either leads nowhere. */
bool topk_is_same_file(const char *path, const char *other);

/* A line for each file: its size, modification time and path. The caller frees the text, which is
 * NULL if memory is lacking. */
char *topk_inodes_describe(const topk_inodes *list);

/* Names the files whose size or time differs from such a text; empty if none does. They are matched
 * by their order, so that they may have moved. The list must not be empty. */
topk_message topk_inodes_changed(const topk_inodes *list, const char *described);

#endif
