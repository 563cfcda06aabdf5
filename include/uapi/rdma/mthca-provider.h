/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause) */
/*
 * What ib_mthca and its own libibverbs provider say to each other, beyond <rdma/mthca-abi.h>.
 * A library asks for all of this when it opens the device, and libmthca never does.
 */
#ifndef RDMA_MTHCA_PROVIDER_H
#define RDMA_MTHCA_PROVIDER_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mthca-abi.h>

#define MTHCA_PROVIDER_INTERFACE	1

struct mthca_provider_open {
	__u32 interface;
	__u32 reserved;
};

enum mthca_provider_flags {
	MTHCA_PROVIDER_MEMFREE		= 1 << 0,
	MTHCA_PROVIDER_CHECKSUMS	= 1 << 1,
	/* An error CQE may put a ring's last receive just below the ring. */
	MTHCA_PROVIDER_RECV_ERROR_WRAPS	= 1 << 2,
};

struct mthca_provider_open_resp {
	struct mthca_alloc_ucontext_resp common;
	__u32 interface;
	__u32 flags;
	__u32 max_wqe_bytes;
	__u32 max_qp_wr;
	__u32 max_sge;
	__u32 max_srq_wr;
	__u32 max_srq_sge;
	__u32 max_cqe;
	__u32 ports;
	__u32 gids;		/* of each port */
	__u32 rate_codes;	/* a bit for each static rate that works */
	__u32 preferred_mtu;	/* in bytes */
	__u32 evictions;	/* the context has been closed once the status shows more */
	__u32 reserved;
};

/* The offset in pages at which the status is mapped, read-only.  The doorbells are at 0. */
#define MTHCA_STATUS_PAGE		1

/*
 * The term is even while the card runs, and odd while it does no DMA.  It is never 0, and is
 * a new one after each stop, each start and each eviction.
 */
struct mthca_provider_status {
	__u32 term;
	__u32 evictions;	/* written before the term */
	__u32 port_speeds[2];	/* in units of 2.5 Gb/s */
};

/*
 * A reset takes a context's queues from the card.  Its library then empties their rings,
 * accepts the new term, and resumes first the CQs, then the SRQs, and then the QPs.  Until it
 * has accepted, it can make no queue, and its doorbells reach no card.
 */
enum mthca_provider_methods {
	MTHCA_METHOD_ACCEPT_TERM = 1U << UVERBS_ID_NS_SHIFT,	/* of the device: TERM */
	MTHCA_METHOD_RESUME_CQ,					/* HANDLE, RING, EVENTS */
	MTHCA_METHOD_RESUME_SRQ,				/* HANDLE */
	MTHCA_METHOD_RESUME_QP,					/* HANDLE, FAILED */
	MTHCA_METHOD_WAKE_CQ,					/* HANDLE */
};

enum mthca_provider_attrs {
	MTHCA_ATTR_HANDLE = 1U << UVERBS_ID_NS_SHIFT,
	MTHCA_ATTR_TERM,	/* __u32 */
	MTHCA_ATTR_RING,	/* struct mthca_provider_ring */
	MTHCA_ATTR_EVENTS,	/* __u32, out: the CQ's events so far, but for those of WAKE_CQ */
	MTHCA_ATTR_FAILED,	/* __u32: unless 0, the QP is in the error state */
};

struct mthca_provider_ring {
	__u32 lkey;
	__u32 cqe;
};

#endif
