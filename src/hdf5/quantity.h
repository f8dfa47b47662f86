/* The CF conventions' attributes that say what a dataset's numbers measure. */
#ifndef TOPK_HDF5_QUANTITY_H
#define TOPK_HDF5_QUANTITY_H

#include <stdint.h>

#include "message.h"

typedef enum topk_quantity_attribute {
  TOPK_UNITS,
  TOPK_CALENDAR,
  TOPK_LONG_NAME,
  TOPK_STANDARD_NAME,
  TOPK_AXIS,
  TOPK_POSITIVE,
  TOPK_QUANTITY_ATTRIBUTES
} topk_quantity_attribute;

/* An absent attribute is empty. */
typedef struct topk_quantity {
  topk_message attributes[TOPK_QUANTITY_ATTRIBUTES];
} topk_quantity;

const char *topk_quantity_attribute_name(int attribute);

/* True also where there is no calendar. */
bool topk_is_gregorian(const topk_quantity *quantity);

/* Call these two under the lock. An HDF5 identifier is an int64_t here. */
void topk_read_quantity(int64_t dataset, topk_quantity *quantity);

/* Whether the dataset has the same units and calendar. If not, it tells both, as "the units 'K',
 * not 'degC'". */
bool topk_has_same_units(int64_t dataset, const topk_quantity *quantity, topk_message *difference);

#endif
