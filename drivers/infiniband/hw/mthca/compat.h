/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What differs between the kernels that the driver builds for. */
#ifndef MTHCA_COMPAT_H
#define MTHCA_COMPAT_H

/* Stable kernels moved the DMA block iterator to a header of its own. */
#ifdef MTHCA_HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

#endif
