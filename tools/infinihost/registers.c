/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: decoding the control registers and the UAR pages */

#include "qemu/osdep.h"
#include "qemu/range.h"
#include "command.h"
#include "event.h"
#include "qp.h"

#define REG_HCR             0x80680
#define REG_CAUSE           0x80700
#define REG_CLEAR_CAUSE     0x80708
#define REG_RESET           0xf0010

#define DOORBELL_SEND       0x10
#define DOORBELL_RECEIVE    0x18
#define DOORBELL_CQ         0x20
#define DOORBELL_EQ         0x28

static void bad_access(IhCard *s, const char *how, int bar, hwaddr addr,
                       unsigned size)
{
    ih_breach(s, "bad-register", "%u-byte %s at 0x%" HWADDR_PRIx " in BAR %d",
              size, how, addr, bar);
}

/* The high half of a 64-bit register comes first. */
static unsigned half_shift(hwaddr addr)
{
    return addr & 4 ? 0 : 32;
}

static uint64_t control_read(void *opaque, hwaddr addr, unsigned size)
{
    IhCard *s = opaque;

    ih_count(s, IH_MMIO_READS);
    if (s->pulled_out) {
        return UINT64_MAX;
    }
    if (size == 4) {
        if (range_covers_byte(REG_HCR, sizeof(s->hcr), addr)) {
            return s->hcr[(addr - REG_HCR) / 4];
        }
        if (range_covers_byte(IH_REG_ERROR_BUFFER, sizeof(s->error_buffer),
                              addr)) {
            return s->error_buffer[(addr - IH_REG_ERROR_BUFFER) / 4];
        }
        if (!ih_mem_free(s) && range_covers_byte(REG_CAUSE, 8, addr)) {
            return extract64(s->event_cause, half_shift(addr), 32);
        }
    }
    bad_access(s, "read", 0, addr, size);
    return 0;
}

static bool write_dword(IhCard *s, hwaddr addr, uint32_t value)
{
    uint64_t bits = (uint64_t)value << half_shift(addr);

    if (range_covers_byte(REG_HCR, sizeof(s->hcr), addr)) {
        ih_hcr_write(s, (addr - REG_HCR) / 4, value);
    } else if (range_covers_byte(IH_REG_CLEAR_INTERRUPT, 8, addr)) {
        ih_interrupts_clear(s, bits);
    } else if (addr == REG_RESET && value == 1) {
        ih_software_reset(s);
    } else if (!ih_mem_free(s)) {
        if (!range_covers_byte(REG_CLEAR_CAUSE, 8, addr)) {
            return false;
        }
        s->event_cause &= ~bits;
    } else if (range_covers_byte(IH_REG_EQ_ARM, 8, addr)) {
        ih_eqs_arm(s, bits);
    } else if (range_covers_byte(IH_REG_EQ_CONSUMER, 8 * IH_MAX_EQS, addr) &&
               !(addr & 4)) {
        ih_eq_set_consumer(s, (addr - IH_REG_EQ_CONSUMER) / 8, value);
    } else {
        return false;
    }
    return true;
}

static void control_write(void *opaque, hwaddr addr, uint64_t value,
                           unsigned size)
{
    IhCard *s = opaque;

    ih_count(s, IH_MMIO_WRITES);
    if (!s->pulled_out && (size != 4 || !write_dword(s, addr, value))) {
        bad_access(s, "write", 0, addr, size);
    }
}

/* Accesses of the wrong width are let in so that they can be named. */
const MemoryRegionOps ih_register_ops = {
    .read = control_read,
    .write = control_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8 },
    .impl = { .min_access_size = 1, .max_access_size = 8 },
};

static IhDoorbellFn *find_doorbell(IhCard *s, unsigned offset)
{
    switch (offset) {
    case DOORBELL_SEND:
        return ih_send_doorbell;
    case DOORBELL_RECEIVE:
        return ih_mem_free(s) ? NULL : ih_receive_doorbell;
    case DOORBELL_CQ:
        return ih_cq_doorbell;
    case DOORBELL_EQ:
        return ih_mem_free(s) ? NULL : ih_eq_doorbell;
    default:
        return NULL;
    }
}

static bool write_doorbell(IhCard *s, hwaddr addr, uint64_t value,
                           unsigned size)
{
    unsigned uar = addr >> s->uar_bits;
    unsigned offset = extract32(addr, 0, s->uar_bits) & ~4;
    IhDoorbellFn *ring = find_doorbell(s, offset);
    IhHalfDoorbell *half = &s->half_doorbells[uar];
    bool second_half = size == 4 && (addr & 4);

    if (!ring || size < 4 || uar < IH_RESERVED_UARS) {
        return false;
    }
    if (half->offset != (second_half ? offset : 0)) {
        ih_breach(s, "torn-doorbell", "UAR %u, offset 0x%x", uar, offset);
        half->offset = 0;
        if (second_half) {
            return true;
        }
    }
    if (size == 8) {
        ring(s, uar, value >> 32, value);
    } else if (second_half) {
        half->offset = 0;
        ring(s, uar, half->value, value);
    } else {
        *half = (IhHalfDoorbell) { offset, value };
    }
    return true;
}

static void uar_write(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    IhCard *s = opaque;

    ih_count(s, IH_MMIO_WRITES);
    if (s->command_doorbells && size == 4 && !s->pulled_out &&
        range_covers_byte(IH_COMMAND_DOORBELL, 4 * (IH_HCR_DWORDS + 1), addr)) {
        ih_command_doorbell(s, (addr - IH_COMMAND_DOORBELL) / 4, value);
    } else if (s->phase != IH_OPEN) {
        ih_count(s, IH_DOORBELLS_IGNORED);
    } else if (!write_doorbell(s, addr, value, size)) {
        bad_access(s, "write", 2, addr, size);
    }
}

static uint64_t uar_read(void *opaque, hwaddr addr, unsigned size)
{
    IhCard *s = opaque;

    ih_count(s, IH_MMIO_READS);
    bad_access(s, "read", 2, addr, size);
    return 0;
}

const MemoryRegionOps ih_uar_ops = {
    .read = uar_read,
    .write = uar_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8 },
    .impl = { .min_access_size = 1, .max_access_size = 8 },
};

bool ih_doorbell_allowed(IhCard *s, unsigned uar, unsigned own_uar,
                         const char *kind, uint32_t number)
{
    if (uar != own_uar) {
        ih_bad_doorbell(s, "foreign-doorbell", "%s 0x%x belongs to UAR %u, "
                        "not %u", kind, number, own_uar, uar);
    }
    return uar == own_uar;
}
