/* Opening files and the datasets in them, and saying why that failed. Call under the lock. */
#ifndef TOPK_HDF5_FILE_H
#define TOPK_HDF5_FILE_H

#include <limits.h>

#include "hdf5/ids.h"
#include "input.h"

struct topk_file {
  hid_t id;
  char path[PATH_MAX];
};

/* Ends a message with HDF5's cause for refusing some metadata, and what that suggests. */
void topk_add_metadata_cause(topk_message *error, const topk_message *cause);

/* Puts in `folder` the folder of the file that holds the object. */
void topk_folder_of(hid_t object, char folder[PATH_MAX]);

/* Opens the file that `object` refers to as `name`, from the places where HDF5 looks for it.
 * `variable` names the environment's list of folders. */
bool topk_file_open_referred(topk_file **file, hid_t object, const char *name, const char *variable,
                             topk_message *error);

/* Applies the rule for the default dataset. The caller frees the path. */
bool topk_default_path(const topk_file *file, char **path, topk_message *error);

bool topk_open_path(const topk_file *file, const char *path, hid_t *dataset, topk_message *error);

#endif
