/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Named fields of big-endian structures
 *
 * The headers beside this one say where each field lies.  They follow the
 * descriptions of the hardware, and share nothing with any driver, so that a
 * driver's mistake is not the model's too.  The accessors are always inlined,
 * so that a constant field costs no more than its shift and mask.
 */

#ifndef HW_INFINIHOST_LAYOUT_FIELD_H
#define HW_INFINIHOST_LAYOUT_FIELD_H

#include "qemu/bitops.h"
#include "qemu/bswap.h"

/* Some bits of the big-endian number of @bytes bytes at @offset */
typedef struct IhField {
    uint16_t offset, bytes, shift, width;
} IhField;

#define IH_FIELD(offset, bytes, high, low) \
    ((IhField) { offset, bytes, low, (high) - (low) + 1 })

/* Bit 0 is the least significant. */
#define IH_BYTE_BITS(offset, high, low)     IH_FIELD(offset, 1, high, low)
#define IH_BITS(offset, high, low)          IH_FIELD(offset, 4, high, low)
#define IH_QWORD_BITS(offset, high, low)    IH_FIELD(offset, 8, high, low)
#define IH_BIT(offset, bit)                 IH_BITS(offset, bit, bit)
/* Of a number that stands alone, such as a command's modifier */
#define IH_VALUE_BITS(high, low)            IH_BITS(0, high, low)

#define IH_BYTES(offset, count) IH_FIELD(offset, count, 8 * (count) - 1, 0)
#define IH_BYTE(offset)         IH_BYTES(offset, 1)
#define IH_WORD(offset)         IH_BYTES(offset, 2)
#define IH_DWORD(offset)        IH_BYTES(offset, 4)
#define IH_QWORD(offset)        IH_BYTES(offset, 8)

static inline QEMU_ALWAYS_INLINE
uint64_t ih_mask(IhField f)
{
    return MAKE_64BIT_MASK(f.shift, f.width);
}

static inline QEMU_ALWAYS_INLINE
bool ih_is_whole_bytes(IhField f)
{
    return f.width == 8 * f.bytes;
}

/* These two work on the dword that holds the field, in the host's order. */
static inline QEMU_ALWAYS_INLINE
uint32_t ih_extract(uint32_t dword, IhField f)
{
    return extract32(dword, f.shift, f.width);
}

static inline QEMU_ALWAYS_INLINE
uint32_t ih_deposit(uint32_t dword, IhField f, uint32_t value)
{
    return deposit32(dword, f.shift, f.width, value);
}

static inline QEMU_ALWAYS_INLINE
uint32_t ih_ld(const uint8_t *buf, IhField f)
{
    return ih_extract(ldn_be_p(buf + f.offset, f.bytes), f);
}

static inline QEMU_ALWAYS_INLINE
void ih_st(uint8_t *buf, IhField f, uint32_t value)
{
    if (!ih_is_whole_bytes(f)) {
        value = ih_deposit(ldn_be_p(buf + f.offset, f.bytes), f, value);
    }
    stn_be_p(buf + f.offset, f.bytes, value);
}

static inline QEMU_ALWAYS_INLINE
uint64_t ih_ld64(const uint8_t *buf, IhField f)
{
    assert(f.width == 64);
    return ldq_be_p(buf + f.offset);
}

static inline QEMU_ALWAYS_INLINE
void ih_st64(uint8_t *buf, IhField f, uint64_t value)
{
    assert(f.width == 64);
    stq_be_p(buf + f.offset, value);
}

/* The field is the upper part of an aligned address, so it is not shifted. */
static inline QEMU_ALWAYS_INLINE
uint64_t ih_ld_address(const uint8_t *buf, IhField f)
{
    return ldn_be_p(buf + f.offset, f.bytes) & ih_mask(f);
}

/* Copies a field between two structures of one kind. */
static inline QEMU_ALWAYS_INLINE
void ih_copy(uint8_t *to, const uint8_t *from, IhField f)
{
    if (ih_is_whole_bytes(f)) {
        memcpy(to + f.offset, from + f.offset, f.bytes);
    } else {
        ih_st(to, f, ih_ld(from, f));
    }
}

/* The same for a list, which ends with an empty field */
static inline void ih_copy_each(uint8_t *to, const uint8_t *from,
                                const IhField *fields)
{
    for (; fields->width; fields++) {
        ih_copy(to, from, *fields);
    }
}

#endif
