/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The commands that only our own provider gives. */
#ifndef MTHCA_PROVIDER_H
#define MTHCA_PROVIDER_H

#include <rdma/uverbs_ioctl.h>

extern const struct uapi_definition mthca_provider_commands[];

#endif
