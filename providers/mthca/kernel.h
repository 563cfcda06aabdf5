/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * As much of Linux as the driver's hw/ and queue/ need to compile in a process.  Every file
 * gets this first, and the Makefile makes empty headers for the ones that they include.
 */
#ifndef MTHCA_KERNEL_H
#define MTHCA_KERNEL_H

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <ccan/array_size.h>
#include <ccan/minmax.h>
#include <infiniband/driver.h>
#include <util/compiler.h>
#include <util/udma_barrier.h>

#define u8			__u8
#define u16			__u16
#define u32			__u32
#define u64			__u64
#define s32			__s32
#define dma_addr_t		__u64
#define U32_MAX			UINT32_MAX
#define SZ_4K			0x1000
#define SZ_2G			0x80000000U

#undef static_assert
#define static_assert(test, ...) _Static_assert(test, #test)
#define mthca_attribute(...)	__attribute__((__VA_ARGS__))
#define __aligned(bytes)	mthca_attribute(__aligned__(bytes))
#define __cold			mthca_attribute(__cold__)
#define __constructor		mthca_attribute(__constructor__)
#define __printf(text, first)	mthca_attribute(__format__(printf, text, first))
#define noinline		mthca_attribute(__noinline__)
#define offsetofend(type, name)	(offsetof(type, name) + sizeof(((type *)0)->name))

#define IS_ENABLED(option)	(option)
#define CONFIG_CPU_BIG_ENDIAN	(__BYTE_ORDER == __BIG_ENDIAN)
#define CONFIG_INFINIBAND_MTHCA_KUNIT_TEST 0

#define BIT(n)			(1UL << (n))
#define GENMASK(high, low)	(((2UL << (high)) - 1) & -BIT(low))
#define FIELD_MAX(mask)		((mask) >> __builtin_ctzl(mask))
#define FIELD_PREP(mask, value)	((u32)((unsigned long)(value) << __builtin_ctzl(mask) & (mask)))
#define FIELD_GET(mask, word)	((u32)(((word) & (mask)) >> __builtin_ctzl(mask)))
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
#define round_down(n, unit)	((n) & -(typeof(n))(unit))
#define ALIGN(n, unit)		round_down((n) + (unit) - 1, unit)
#define L1_CACHE_ALIGN(n)	(n)
#define swap(a, b)		({ typeof(a) first = (a); (a) = (b); (b) = first; })

#define cpu_to_be16		htobe16
#define cpu_to_be32		htobe32
#define cpu_to_be64		htobe64
#define be16_to_cpu		be16toh
#define be32_to_cpu		be32toh
#define be32_encode_bits(value, mask)	cpu_to_be32(FIELD_PREP(mask, value))
#define be32_get_bits(word, mask)	FIELD_GET(mask, be32_to_cpu(word))

static inline unsigned int order_base_2(u32 n)
{
	return n > 1 ? 32 - __builtin_clz(n - 1) : 0;
}

static inline u32 roundup_pow_of_two(u32 n)
{
	return 1U << order_base_2(n);
}

static inline u64 ror64(u64 word, unsigned int bits)
{
	return word >> bits | word << (64 - bits);
}

#ifdef __CHECKER__
/* sparse's atomic operations do not take a __be32. */
#define READ_ONCE(x)		(x)
#define WRITE_ONCE(x, value)	((x) = (value))
#else
#define READ_ONCE(x)		__atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value)	__atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#endif
#define load_acquire(p)		__atomic_load_n(p, __ATOMIC_ACQUIRE)
#define store_release(p, value)	__atomic_store_n(p, value, __ATOMIC_RELEASE)
#define smp_load_acquire	load_acquire
#define smp_store_release	store_release
#define dma_rmb			udma_from_device_barrier
#define dma_wmb			udma_to_device_barrier

#define kvcalloc(n, size, gfp)	calloc(n, size)
#define kvzalloc(size, gfp)	calloc(1, size)
#define kvfree			free
#define INIT_LIST_HEAD		list_head_init

/* The provider has locks of its own around these structures, and finds them by hashing. */
struct mthca_unused {};
#define spinlock_t		struct mthca_unused
#define rb_node			mthca_unused
#define spin_lock_init(lock)	((void)(lock))
#define spin_lock(lock)		((void)(lock))
#define spin_unlock(lock)	((void)(lock))

#define ib_qp			ibv_qp
#define ib_qp_cap		ibv_qp_cap
#define ib_qp_type		ibv_qp_type
#define ib_rate			ibv_rate
#define ib_rate_to_mult		ibv_rate_to_mult
#define ib_sge			ibv_sge
#define ib_srq_attr		ibv_srq_attr
#define ib_wc			ibv_wc
#define ib_wc_status		ibv_wc_status
#define IB_QPT_SMI		0
#define IB_QPT_GSI		1
#define IB_QPT_RC		IBV_QPT_RC
#define IB_QPT_UC		IBV_QPT_UC
#define IB_QPT_UD		IBV_QPT_UD
#define IB_WC_RECV		IBV_WC_RECV

#define ib_global_route		ibv_global_route
#define rdma_ah_attr		ibv_ah_attr
#define IB_AH_GRH		1
#define rdma_ah_get_ah_flags(attr)	(!!(attr)->is_global)
#define rdma_ah_get_dlid(attr)		((attr)->dlid)
#define rdma_ah_get_path_bits(attr)	((attr)->src_path_bits)
#define rdma_ah_get_sl(attr)		((attr)->sl)
#define rdma_ah_get_static_rate(attr)	((attr)->static_rate)
#define rdma_ah_read_grh(attr)		(&(attr)->grh)

#endif
