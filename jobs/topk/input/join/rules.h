/* The rules say what a job does with each coordinate of its inputs. Sets of dimensions have a bit
 * for each of the dataset's. */
#ifndef TOPK_INPUT_JOIN_RULES_H
#define TOPK_INPUT_JOIN_RULES_H

#include "base/field.h"
#include "base/message.h"

typedef struct topk_join_rules {
  bool has_several_inputs;
  bool is_by_position; /* What differs is then left out, where it would otherwise be refused. */
  bool takes_auxiliaries;
  bool wants_axis; /* OUTPUT needs the coordinates that lie along the axis alone. */
  uint32_t axis;
  uint32_t summed;
  int64_t cache_bytes; /* Reading a coordinate may keep so many in decoded chunks. */
} topk_join_rules;

/* An auxiliary coordinate must be constant along these dimensions, and is written without them. */
static inline uint32_t topk_dropped_dimensions(const topk_join_rules *rules, int c,
                                               const topk_coordinate_span *span) {
  const uint32_t all = topk_span_bits(span), gone = rules->axis | rules->summed;
  return c < TOPK_FIRST_AUXILIARY ? 0 : all & (all & ~gone ? gone : rules->summed);
}

static inline bool topk_is_wanted(const topk_join_rules *rules, const topk_coordinate_span *span) {
  const uint32_t all = topk_span_bits(span);
  return all == 0 || all & ~(rules->axis | rules->summed) ||
         (all & rules->axis && rules->wants_axis);
}

/* Such a coordinate grows with each input. Any other is the same in all. */
static inline bool topk_is_joined(const topk_join_rules *rules, int c,
                                  const topk_coordinate_span *span) {
  return topk_span_bits(span) & ~topk_dropped_dimensions(rules, c, span) & 1;
}

/* Such a coordinate tells whether the inputs are one field. The others are only left out if they
 * differ. */
static inline bool topk_is_decisive(int c, const topk_coordinate_span *span) {
  return c < TOPK_FIRST_AUXILIARY || (span->count > 0 && !(topk_span_bits(span) & 1));
}

static inline bool topk_can_refuse(const topk_join_rules *rules, int c,
                                   const topk_coordinate_span *span) {
  return rules->has_several_inputs && !rules->is_by_position && topk_is_decisive(c, span);
}

#define TOPK_BY_POSITION "--join-by-position joins the inputs all the same"

/* A coordinate that cannot be read matters to the results only if inputs must be compared. */
static inline bool topk_can_do_without(const topk_join_rules *rules, int c,
                                       const topk_coordinate_span *span, const topk_message *cause,
                                       topk_message *error) {
  return !topk_can_refuse(rules, c, span) ||
         TOPK_COMPLAIN(error, "a coordinate cannot be compared (%s); " TOPK_BY_POSITION,
                       cause->text);
}

#endif
