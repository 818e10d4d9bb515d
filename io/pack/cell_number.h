/* Reads a cell of a table as a number, as spreadsheets, pandas and R write them. */
#ifndef PRONG_IO_PACK_CELL_NUMBER_H
#define PRONG_IO_PACK_CELL_NUMBER_H

#include "io/pack/field_builder.h"

/* Gives a missing value, an integer or a real, or else VALUE_TEXT. `*is_lossy` is set for a number
 * that would lose what its text says: leading zeros, a plus sign, or digits beyond int64. */
struct field_value cell_to_number(const char *text, size_t size, bool has_decimal_comma,
                                  bool *is_lossy);

#endif
