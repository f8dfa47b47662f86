/* This module holds what all users of HDF5 in the process share: its set-up, its lock and its
 * errors. */
#ifndef TOPK_HDF5_LIBRARY_H
#define TOPK_HDF5_LIBRARY_H

#include "base/message.h"

/* Call once, before any other use of HDF5 and before threads start. */
void topk_hdf5_start(void);

/* Every call into HDF5 is made under this lock, which also silences the calling thread's error
 * stack. It is recursive. The functions of input.h take it themselves. */
void topk_hdf5_lock(void);
void topk_hdf5_unlock(void);

/* This returns the innermost cause of the HDF5 call that has just failed. Call it under the lock,
 * before any other HDF5 call. */
topk_message topk_hdf5_cause(void);

/* This says why the calling thread first failed to read metadata since it last asked, or is empty.
 * A look-up that fails in that way must not pass for "there is no such thing". */
topk_message topk_hdf5_take_unreadable(void);

#endif
