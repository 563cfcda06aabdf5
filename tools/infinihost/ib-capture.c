/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Recording InfiniBand packets as ERF records in a pcap file
 *
 * Each record is appended with one write, before its packet is sent, so several
 * QEMUs can share a file and an answer never precedes its request.
 */

#include "qemu/osdep.h"
#include <sys/file.h>
#include "qapi/error.h"
#include "qemu/bswap.h"
#include "qemu/error-report.h"
#include "qemu/module.h"
#include "hw/qdev-core.h"
#include "ib-capture.h"
#include "ib-packet.h"

#define TYPE_IB_CAPTURE "ib-capture"
OBJECT_DECLARE_SIMPLE_TYPE(IbCapture, IB_CAPTURE)

#define PCAP_MAGIC          0xa1b2c3d4
#define LINKTYPE_ERF        197
#define ERF_INFINIBAND      21
#define ERF_VARYING_LENGTH  0x04
#define VCRC_BYTES          2

typedef struct QEMU_PACKED PcapHeader {
    uint32_t magic;
    uint16_t major, minor;
    uint32_t reserved[2];
    uint32_t snap_length, link_type;
} PcapHeader;

/* pcap is in the writer's byte order, ERF big-endian but for its time. */
typedef struct QEMU_PACKED Record {
    uint32_t seconds, microseconds;
    uint32_t captured, length;
    struct QEMU_PACKED {
        uint64_t time;
        uint8_t type, flags;
        uint16_t record_length, losses, wire_length;
    } erf;
    uint8_t wire[IB_MAX_PACKET + VCRC_BYTES];
} Record;

struct IbCapture {
    DeviceState parent_obj;

    char *path;
    int fd;
    char *failure;
};

static IbCapture *recorder;

static void stop(IbCapture *capture)
{
    if (capture->path) {
        qemu_close(capture->fd);
        g_clear_pointer(&capture->path, g_free);
    }
}

void ib_capture(const uint8_t *wire, size_t size)
{
    Record record;
    uint64_t now;
    ssize_t bytes, written;

    if (!recorder || !recorder->path) {
        return;
    }

    assert(size <= IB_MAX_PACKET);
    memcpy(record.wire, wire, size);
    /* The model has no VCRC, but a decoder expects its place. */
    memset(record.wire + size, 0, VCRC_BYTES);
    size += VCRC_BYTES;

    now = g_get_real_time();
    record.seconds = now / G_USEC_PER_SEC;
    record.microseconds = now % G_USEC_PER_SEC;
    record.captured = record.length = sizeof(record.erf) + size;
    record.erf.time = cpu_to_le64((uint64_t)record.seconds << 32 |
                                  ((uint64_t)record.microseconds << 32) /
                                  G_USEC_PER_SEC);
    record.erf.type = ERF_INFINIBAND;
    record.erf.flags = ERF_VARYING_LENGTH;
    record.erf.record_length = cpu_to_be16(record.length);
    record.erf.losses = 0;
    record.erf.wire_length = cpu_to_be16(size);

    bytes = offsetof(Record, wire) + size;
    written = write(recorder->fd, &record, bytes);
    if (written != bytes) {
        recorder->failure = g_strdup_printf(
            "recording to '%s' stopped: %s", recorder->path,
            written < 0 ? strerror(errno) : "the file cannot grow");
        error_report(TYPE_IB_CAPTURE ": %s", recorder->failure);
        stop(recorder);
    }
}

/* Writes the header if the file is empty, and otherwise checks it. */
static bool prepare(int fd, const char *path, Error **errp)
{
    static const PcapHeader header = {
        .magic = PCAP_MAGIC,
        .major = 2,
        .minor = 4,
        .snap_length = UINT16_MAX,
        .link_type = LINKTYPE_ERF,
    };
    PcapHeader found;
    ssize_t got;

    if (flock(fd, LOCK_EX)) {
        error_setg_errno(errp, errno, "cannot lock '%s'", path);
        return false;
    }
    got = pread(fd, &found, sizeof(found), 0);
    if (got < 0 || (!got && qemu_write_full(fd, &header, sizeof(header)) !=
                            sizeof(header))) {
        error_setg_errno(errp, errno, "cannot record to '%s'", path);
        return false;
    }
    if (got && (got != sizeof(found) || memcmp(&found, &header, got))) {
        error_setg(errp, "'%s' is neither empty nor a recording of "
                   TYPE_IB_CAPTURE, path);
        return false;
    }
    flock(fd, LOCK_UN);
    return true;
}

static void set_file(Object *obj, const char *path, Error **errp)
{
    IbCapture *capture = IB_CAPTURE(obj);
    int fd;

    if (!*path) {
        stop(capture);
        return;
    }
    fd = qemu_create(path, O_RDWR | O_APPEND, 0666, errp);
    if (fd < 0) {
        return;
    }
    if (!prepare(fd, path, errp)) {
        qemu_close(fd);
        return;
    }
    stop(capture);
    g_clear_pointer(&capture->failure, g_free);
    capture->fd = fd;
    capture->path = g_strdup(path);
}

static char *get_file(Object *obj, Error **errp)
{
    return g_strdup(IB_CAPTURE(obj)->path ?: "");
}

static char *get_failure(Object *obj, Error **errp)
{
    return g_strdup(IB_CAPTURE(obj)->failure ?: "");
}

static void capture_realize(DeviceState *dev, Error **errp)
{
    if (recorder) {
        error_setg(errp, "one " TYPE_IB_CAPTURE " records all of a QEMU's "
                   "packets; there cannot be a second");
        return;
    }
    recorder = IB_CAPTURE(dev);
}

static void capture_finalize(Object *obj)
{
    stop(IB_CAPTURE(obj));
    g_free(IB_CAPTURE(obj)->failure);
}

static void capture_class_init(ObjectClass *oc, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(oc);

    dc->desc = "InfiniBand packet recorder";
    dc->realize = capture_realize;
    dc->hotpluggable = false;
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
    object_class_property_add_str(oc, "file", get_file, set_file);
    object_class_property_add_str(oc, "failure", get_failure, NULL);
}

static const TypeInfo capture_types[] = {
    {
        .name = TYPE_IB_CAPTURE,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(IbCapture),
        .instance_finalize = capture_finalize,
        .class_init = capture_class_init,
    },
};

DEFINE_TYPES(capture_types)
