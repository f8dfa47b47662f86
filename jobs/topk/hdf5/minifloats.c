#include "minifloats.h"

#include <hdf5.h>
#include <math.h>
#include <string.h>

enum { CODES = 256 };

/* This gives the value of every byte, if the type is one of the four. */
static bool list_values(hid_t type, double values[CODES]) {
  size_t sign, exponent_at, exponent_bits, mantissa_at, mantissa_bits;
  if (H5Tget_size(type) != 1 || H5Tget_norm(type) != H5T_NORM_IMPLIED ||
      H5Tget_fields(type, &sign, &exponent_at, &exponent_bits, &mantissa_at, &mantissa_bits) < 0)
    return false;
  const size_t name = 10 * exponent_bits + mantissa_bits;
  const int top = (1 << exponent_bits) - 1, unit = 1 << mantissa_bits, bias = top / 2;
  if ((name != 21 && name != 23 && name != 32 && name != 43) || H5Tget_ebias(type) != (size_t)bias)
    return false;
  for (int code = 0; code < CODES; code++) {
    const int exponent = code >> exponent_at & top, mantissa = code >> mantissa_at & (unit - 1);
    const double size = ldexp(exponent ? unit + mantissa : 2 * mantissa, exponent - bias) / unit;
    const bool is_nan = name == 43 && exponent == top && mantissa == unit - 1;
    values[code] = is_nan ? (double)NAN : code >> sign & 1 ? -size : size;
  }
  return true;
}

/* This H5T_conv_t converts minifloats. Failing at H5T_CONV_INIT leaves a pair of types to HDF5. */
static herr_t convert(hid_t from, hid_t to, H5T_cdata_t *state, size_t count, size_t stride,
                      size_t background_stride, void *buffer, void *background, hid_t transfer) {
  (void)background_stride, (void)background, (void)transfer;
  if (state->command == H5T_CONV_FREE)
    return 0;
  double table[CODES];
  const size_t size = H5Tget_size(to);
  if (size < 2 || size > sizeof *table || !list_values(from, table))
    return -1;
  if (state->command == H5T_CONV_INIT) {
    state->need_bkg = H5T_BKG_NO;
    return 0;
  }
  if (H5Tconvert(H5T_NATIVE_DOUBLE, to, CODES, table, NULL, H5P_DEFAULT) < 0)
    return -1;
  /* The elements grow in place, so they go from the end. */
  unsigned char *bytes = buffer;
  while (count-- > 0)
    memcpy(bytes + count * (stride ? stride : size),
           (const char *)table + bytes[count * (stride ? stride : 1)] * size, size);
  return 0;
}

bool topk_register_minifloats(void) {
  static bool is_registered;
  if (!is_registered)
    is_registered =
        H5Tregister(H5T_PERS_SOFT, "minifloats", H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE, convert) >= 0;
  return is_registered;
}
