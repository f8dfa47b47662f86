/* Reading datasets of any HDF5 file, from several threads at once.
 *
 * A function that can fail returns false, and leaves in `error` a message that names the file and
 * the dataset. Opening finds every fault of the input but a damaged chunk. Closing takes NULL. */
#ifndef TOPK_HDF5_INPUT_H
#define TOPK_HDF5_INPUT_H

#include "hdf5/box.h"
#include "hdf5/formats.h"
#include "hdf5/inodes.h"
#include "hdf5/library.h"

typedef struct topk_file topk_file;
typedef struct topk_dataset topk_dataset;
typedef struct topk_reader topk_reader;

typedef enum topk_role {
  TOPK_ROLE_LOGITS, /* has at least one dimension */
  TOPK_ROLE_BIAS,
  TOPK_ROLE_TARGETS /* integers of any size */
} topk_role;

typedef struct topk_request {
  const char *path; /* NULL means /logits, or else the file's only numeric dataset */
  topk_role role;
  topk_meaning meaning;
  bool smallest; /* masked elements become +inf */
} topk_request;

typedef struct topk_description {
  const char *path; /* begins with a slash */
  int rank;
  int64_t shape[TOPK_MAX_RANK];
  /* Boxes are best cut at multiples of this. All ones where any cut is as good as another. */
  int64_t chunk[TOPK_MAX_RANK];
  bool is_chunked;
  char labels[TOPK_MAX_RANK][TOPK_LABEL_SIZE]; /* of the dimensions; empty where there is none */

  /* A stored element has encoding.size bytes. If it needs no decoding, it is an
   * encoding.decoded_type as it stands. */
  topk_encoding encoding;
  bool needs_decoding;
  const char *type_name;   /* of the stored elements: "bf16", "e4m3", "int16", ... */
  const char *method_name; /* how it is read: "pread", "raw chunks" or "H5Dread" */

  bool reads_in_parallel; /* if not, readers take turns, and more than two gain nothing */
  int64_t chunk_bytes;    /* of one decoded chunk; 0 where reading needs no whole chunks */
  int64_t reader_bytes;   /* memory that each reader takes */
  int64_t shared_bytes;   /* memory taken once, whatever the number of readers */
  topk_message warning;   /* empty if there is none */
} topk_description;

/* Close a file's datasets before it, and a dataset's readers before it. */
bool topk_file_open(topk_file **file, const char *path, topk_message *error);
void topk_file_close(topk_file *file);

bool topk_dataset_open(topk_dataset **dataset, topk_file *file, const topk_request *request,
                       topk_message *error);
void topk_dataset_close(topk_dataset *dataset);

/* Valid until the dataset is closed. */
const topk_description *topk_dataset_description(const topk_dataset *dataset);

/* The files that hold some of the dataset, or a link on the way to it. The opened one is first. */
const topk_inodes *topk_dataset_files(const topk_dataset *dataset);

/* Readers share their decoded chunks, and keep one each. Where boxes cut through chunks, this lets
 * them keep up to `bytes` more, taken as needed, so that a chunk is still decoded once. */
void topk_dataset_set_cache(topk_dataset *dataset, int64_t bytes);

/* A reader serves one thread at a time. Different readers may work at once. */
bool topk_reader_open(topk_reader **reader, topk_dataset *dataset, topk_message *error);
void topk_reader_close(topk_reader *reader);

/* Reads stored elements, in C order, with the box's first at `to`. With `extent` NULL they are
 * dense. Otherwise `to` points into a larger array of that shape, and only the box is written. */
bool topk_read_stored(topk_reader *reader, const topk_box *box, void *to, const int64_t *extent,
                      topk_message *error);

/* Reads a dense box and decodes it on the host, to TOPK_F32 or TOPK_F64: for a bias, or for single
 * logits. `to` must have room for the box at the larger of the stored size and the type's. */
bool topk_read_reals(topk_reader *reader, const topk_box *box, topk_type type, void *to,
                     topk_message *error);

/* Reads a dense box of targets. A masked one becomes -1, and one past INT64_MAX becomes that. */
bool topk_read_targets(topk_reader *reader, const topk_box *box, int64_t *to, topk_message *error);

#endif
