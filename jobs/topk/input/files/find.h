/* This module finds a dataset in a file, by its path or as the default one. Call it under the
 * lock. */
#ifndef TOPK_INPUT_FILES_FIND_H
#define TOPK_INPUT_FILES_FIND_H

#include "file.h"
#include "hdf5/ids.h"
#include "input/elements/request.h"

/* The caller frees the path, even on failure. */
bool topk_default_path(const topk_file *file, const topk_request *request, char **path,
                       topk_message *error);

/* The dataset stays open after its file is closed. `external_folder`, unless NULL, is where its
 * external storage lies. */
bool topk_open_path(const topk_file *file, const char *path, const char *external_folder,
                    hid_t *dataset, topk_message *error);

#endif
