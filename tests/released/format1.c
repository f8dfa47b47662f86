/* Two outputs as 0.1.0 wrote them. The literals are that release's own, and must not change. */
#include <string.h>

#include "files.h"

enum { RANK = 3, MOST_OUTPUTS = 9, AXIS = 1, JOURNAL_BYTES = 3 * 4096 };

typedef struct number {
  const char *name;
  double value;
} number;

typedef struct output {
  const char *name;
  hid_t type;
  bool is_list;
  double numbers[8];
} output;

/* Lists end at an entry with no name. */
typedef struct result {
  const char *dataset, *fingerprint, *settings;
  shape source, lists;
  const char *dimensions[RANK];
  number integers[11], reals[7];
  output outputs[MOST_OUTPUTS + 1];
} result;

typedef struct scale {
  hid_t dataset;
  hobj_ref_t reference;
  int user_count;
  struct user {
    hobj_ref_t dataset;
    int dimension;
  } users[MOST_OUTPUTS];
} scale;

static void add_fixed_text(hid_t object, const char *name, const char *text) {
  const hid_t fixed = H5Tcopy(H5T_C_S1);
  SURE(H5Tset_size(fixed, strlen(text) + 1));
  add_attribute(object, name, fixed, 0, text);
}

static void start_scale(hid_t file, const char *name, hsize_t length, scale *made) {
  char marker[80];
  snprintf(marker, sizeof marker, "This is a netCDF dimension but not a netCDF variable.%10d",
           (int)length);
  made->dataset = add_dataset(file, name, H5T_IEEE_F32BE, (shape){1, {length}}, H5P_DEFAULT, NULL);
  add_fixed_text(made->dataset, "CLASS", "DIMENSION_SCALE");
  add_fixed_text(made->dataset, "NAME", marker);
  SURE(H5Rcreate(&made->reference, file, name, H5R_OBJECT, -1));
}

static void finish_scale(const scale *made) {
  const hid_t pair = H5Tcreate(H5T_COMPOUND, sizeof(struct user));
  SURE(H5Tinsert(pair, "dataset", HOFFSET(struct user, dataset), H5T_STD_REF_OBJ));
  SURE(H5Tinsert(pair, "dimension", HOFFSET(struct user, dimension), H5T_NATIVE_INT));
  add_attribute(made->dataset, "REFERENCE_LIST", pair, made->user_count, made->users);
}

static void add_output(hid_t file, const result *whole, const output *one, scale *scales) {
  shape extent = {0};
  const char *labels[RANK];
  hvl_t lists[RANK];
  struct user *users[RANK];
  for (int d = 0; d < whole->lists.rank; d++) {
    if (d == AXIS && !one->is_list)
      continue;
    labels[extent.rank] = whole->dimensions[d];
    lists[extent.rank] = (hvl_t){1, &scales[d].reference};
    users[extent.rank] = &scales[d].users[scales[d].user_count++];
    extent.lengths[extent.rank++] = whole->lists.lengths[d];
  }
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
  SURE(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
  const hid_t dataset = add_dataset(file, one->name, one->type, extent, creation, one->numbers);
  add_attribute(dataset, "DIMENSION_LABELS", text_type(), extent.rank, labels);
  add_attribute(dataset, "DIMENSION_LIST", H5Tvlen_create(H5T_STD_REF_OBJ), extent.rank, lists);
  for (int d = 0; d < extent.rank; d++) {
    users[d]->dimension = d;
    SURE(H5Rcreate(&users[d]->dataset, file, one->name, H5R_OBJECT, -1));
  }
}

static void write_result(const char *path, const result *whole) {
  const hid_t file = create_file(path);
  scale scales[RANK] = {0};
  for (int d = 0; d < whole->lists.rank; d++)
    start_scale(file, whole->dimensions[d], whole->lists.lengths[d], &scales[d]);
  for (const output *one = whole->outputs; one->name; one++)
    add_output(file, whole, one, scales);
  for (int d = 0; d < whole->lists.rank; d++)
    finish_scale(&scales[d]);

  for (const number *n = whole->integers; n->name; n++)
    add_attribute(file, n->name, H5T_NATIVE_INT64, 0, &(int64_t){(int64_t)n->value});
  for (const number *n = whole->reals; n->name; n++)
    add_attribute(file, n->name, H5T_NATIVE_DOUBLE, 0, &n->value);
  add_attribute(file, "source_shape", H5T_NATIVE_INT64, whole->source.rank, whole->source.lengths);
  const char *texts[][2] = {
      {"source", "in.h5"},  {"dataset", whole->dataset},   {"command", "topk in.h5 out.h5"},
      {"version", "0.1.0"}, {"settings", whole->settings}, {"fingerprint", whole->fingerprint}};
  for (int i = 0; i < COUNT_OF(texts); i++)
    add_attribute(file, texts[i][0], text_type(), 0, &texts[i][1]);
  SURE(H5Fflush(file, H5F_SCOPE_LOCAL));
  SURE(H5Fincrement_filesize(file, JOURNAL_BYTES));
  SURE(H5Fclose(file));
}

void write_plain_output(const char *path) {
  const result plain = {
      .dataset = "/logits",
      .fingerprint = "265094bd04b7d6fd",
      .settings = "--dataset: /logits\nthe input's shape: 2 x 3\nthe input's type: f32\n"
                  "--sum-partials: off\n--alpha: 1\n--bias: none\n--beta: 1\n--axis: 1\n"
                  "--rows: 0:2\n--columns: 3\n--targets: none\n--ignore-target: -1\n-k: 3\n"
                  "--outputs: indices,probabilities\n--temperature: 1\n--smallest: off\n"
                  "--renormalize: off\n--index-type: int64\n--real-type: f32\n"
                  "the hash of the logits: 130ed8a4f71db275\n"
                  "the hash of the bias: 0000000000000000\n"
                  "the hash of the targets: 0000000000000000\n",
      .source = {2, {2, 3}},
      .lists = {2, {2, 3}},
      .dimensions = {"dim_0", "k"},
      .integers = {{"format_version", 1},
                   {"k", 3},
                   {"axis", 1},
                   {"smallest", 0},
                   {"renormalize", 0},
                   {"columns", 3},
                   {"first_row", 0},
                   {"nonfinite_rows", 0},
                   {"resumed_rows", 0}},
      .reals = {{"temperature", 1}},
      .outputs = {
          {"indices", H5T_NATIVE_INT64, true, {1, 2, 0, 0, 2, 1}},
          {"probabilities",
           H5T_NATIVE_FLOAT,
           true,
           {0.665240943, 0.244728476, 0.0900305733, 0.422318816, 0.422318816, 0.155362412}}}};
  write_result(path, &plain);
}

void write_full_output(const char *path) {
  const hid_t f32 = H5T_NATIVE_FLOAT, f64 = H5T_NATIVE_DOUBLE;
  const result full = {
      .dataset = "/partials",
      .fingerprint = "79a3604f738182e8",
      .settings = "--dataset: /partials\nthe input's shape: 2 x 3 x 6 x 2\nthe input's type: bf16\n"
                  "--sum-partials: on\n--alpha: 0.5\n--bias: /bias\n--beta: 2\n--axis: 1\n"
                  "--rows: 1:3\n--columns: 5\n--targets: /labels\n--ignore-target: 4\n-k: 2\n"
                  "--outputs: indices,values,probabilities,log_probabilities,logsumexp,entropy,"
                  "argmax,target_log_probability,target_rank\n--temperature: 2\n--smallest: on\n"
                  "--renormalize: on\n--index-type: int32\n--real-type: f64\n"
                  "the hash of the logits: 1c9a35d8f7717171\n"
                  "the hash of the bias: 78808305abbd8a66\n"
                  "the hash of the targets: ad5a4230995a828e\n",
      .source = {4, {2, 3, 6, 2}},
      .lists = {3, {2, 2, 2}},
      .dimensions = {"time", "k", "dim_2"},
      .integers = {{"format_version", 1},
                   {"k", 2},
                   {"axis", 1},
                   {"smallest", 1},
                   {"renormalize", 1},
                   {"columns", 5},
                   {"first_row", 1},
                   {"nonfinite_rows", 0},
                   {"resumed_rows", 0},
                   {"target_count", 3}},
      .reals = {{"temperature", 2},
                {"nll_sum", 4.23171115},
                {"mean_nll", 1.41057038},
                {"perplexity", 4.09829233},
                {"top1_accuracy", 1.0 / 3},
                {"topk_accuracy", 2.0 / 3}},
      .outputs = {{"indices", H5T_NATIVE_INT32, true, {2, 1, 1, 2, 3, 1, 1, 3}},
                  {"values", f64, true, {2.125, 1.1875, 2.1875, 1.6875, 2.1875, 1.8125, 3, 2.1875}},
                  {"probabilities",
                   f64,
                   true,
                   {0.507811844, 0.562176526, 0.492188126, 0.437823504, 0.600188315, 0.546738148,
                    0.399811625, 0.453261882}},
                  {"log_probabilities",
                   f64,
                   true,
                   {-0.677644253, -0.575939417, -0.708894253, -0.825939417, -0.510511756,
                    -0.603785276, -0.916761756, -0.791285276}},
                  {"logsumexp", f32, false, {0.286570013, 0.478394598, 0.110095955, 0.272545099}},
                  {"entropy", f32, false, {1.5432322, 1.47118664, 1.57603323, 1.54245722}},
                  {"argmax", H5T_NATIVE_INT64, false, {2, 1, 3, 1}},
                  {"target_log_probability", f32, false, {-1.38032007, 0, -1.20384598, -1.6475451}},
                  {"target_rank", H5T_NATIVE_INT64, false, {1, -1, 0, 2}}}};
  write_result(path, &full);
}
