/* What --axis means for some dimensions. */
#ifndef TOPK_CLI_AXIS_H
#define TOPK_CLI_AXIS_H

#include "options.h"

/* Sets the options' axis and axis_dimensions. A label is empty for a dimension without a name. */
bool axis_resolve(job_options *options, int dimensions, const char (*labels)[TOPK_LABEL_SIZE],
                  topk_message *error);

#endif
