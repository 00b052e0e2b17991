// Checks that a run has left an index list as it was.
#pragma once
#include "oracle.h"

// The arguments of compare_table.
struct TableCheck {
  const i64 *table, *original;
  i64 words, item_words;
  ErrorCount* changed;  // by word
};

DMA_INLINE void compare_table(const TableCheck& check, i64 item) {
  const i64 begin = item * check.item_words, end = smaller(begin + check.item_words, check.words);
  DMA_ROLLED
  for (i64 k = begin; k < end; ++k) {
    if (check.table[k] != check.original[k]) count_errors(*check.changed, k, 1);
  }
}
