/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stretch of a cable between two QEMUs
 *
 * The UNIX stream carries frames: a kind and a length of 16 big-endian bits
 * each, then that many bytes.  Nothing here blocks.
 */

#include "qemu/osdep.h"
#include <sys/un.h>
#include "qapi/error.h"
#include "qemu/bswap.h"
#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "qemu/sockets.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "ib-packet.h"
#include "ib-socket.h"

#define HEADER_BYTES    4
#define BACKLOG_BYTES   (128 * KiB)
#define REDIAL_MS       100

enum { FRAME_PACKET, FRAME_READY, FRAME_NOT_READY };

struct IbSocket {
    IbPlug plug;
    struct sockaddr_un address;
    int listener, fd;
    bool ready;
    bool stalled;
    QEMUTimer *redial;
    QEMUBH *flush;
    GByteArray *out;
    size_t in_bytes;
    uint8_t in[64 * KiB];
};

static void socket_read(void *opaque);
static void socket_write(void *opaque);

static void watch(IbSocket *sock)
{
    if (sock->fd >= 0) {
        qemu_set_fd_handler(sock->fd,
                            ib_plug_congested(&sock->plug) ? NULL : socket_read,
                            sock->stalled ? socket_write : NULL, sock);
    }
}

static void redial_later(IbSocket *sock)
{
    if (sock->listener < 0) {
        timer_mod(sock->redial,
                  qemu_clock_get_ms(QEMU_CLOCK_REALTIME) + REDIAL_MS);
    }
}

static void close_watched(int *fd)
{
    if (*fd >= 0) {
        qemu_set_fd_handler(*fd, NULL, NULL, NULL);
        close(*fd);
        *fd = -1;
    }
}

static void hang_up(IbSocket *sock)
{
    close_watched(&sock->fd);
    sock->in_bytes = 0;
    sock->stalled = false;
    g_byte_array_set_size(sock->out, 0);
    ib_plug_enable(&sock->plug, false);
    ib_plug_throttle(&sock->plug, false);
    redial_later(sock);
}

static void queue_frame(IbSocket *sock, unsigned kind, const uint8_t *data,
                        size_t size)
{
    uint8_t header[HEADER_BYTES];

    if (sock->fd < 0) {
        return;
    }
    stw_be_p(header, kind);
    stw_be_p(header + 2, size);
    g_byte_array_append(sock->out, header, sizeof(header));
    if (size) {
        g_byte_array_append(sock->out, data, size);
    }
    ib_plug_throttle(&sock->plug, sock->out->len >= BACKLOG_BYTES);
    if (!sock->stalled) {
        qemu_bh_schedule(sock->flush);
    }
}

static void socket_write(void *opaque)
{
    IbSocket *sock = opaque;
    ssize_t sent;

    if (!sock->out->len) {
        return;
    }
    sent = send(sock->fd, sock->out->data, sock->out->len, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        hang_up(sock);
        return;
    }
    g_byte_array_remove_range(sock->out, 0, MAX(sent, 0));
    if (sock->stalled != (sock->out->len > 0)) {
        sock->stalled = !sock->stalled;
        watch(sock);
    }
    ib_plug_throttle(&sock->plug, sock->out->len >= BACKLOG_BYTES);
}

static void socket_read(void *opaque)
{
    IbSocket *sock = opaque;
    ssize_t got = recv(sock->fd, sock->in + sock->in_bytes,
                       sizeof(sock->in) - sock->in_bytes, 0);
    const uint8_t *frame = sock->in;

    if (got <= 0) {
        if (!got || (errno != EAGAIN && errno != EINTR)) {
            hang_up(sock);
        }
        return;
    }

    sock->in_bytes += got;
    while (sock->in_bytes >= HEADER_BYTES) {
        unsigned kind = lduw_be_p(frame), size = lduw_be_p(frame + 2);

        if (kind > FRAME_NOT_READY || size > IB_MAX_PACKET) {
            warn_report_once("ib-cable: the peer on %s is not a cable",
                             sock->address.sun_path);
            hang_up(sock);
            return;
        }
        if (sock->in_bytes < HEADER_BYTES + size) {
            break;
        }
        if (kind == FRAME_PACKET) {
            ib_plug_send(&sock->plug, frame + HEADER_BYTES, size);
        } else {
            ib_plug_enable(&sock->plug, kind == FRAME_READY);
        }
        frame += HEADER_BYTES + size;
        sock->in_bytes -= HEADER_BYTES + size;
    }
    memmove(sock->in, frame, sock->in_bytes);
    if (ib_plug_congested(&sock->plug)) {
        watch(sock);
    }
}

static void connected(IbSocket *sock, int fd)
{
    sock->fd = fd;
    watch(sock);
    if (sock->ready) {
        queue_frame(sock, FRAME_READY, NULL, 0);
    }
}

static void socket_accept(void *opaque)
{
    IbSocket *sock = opaque;
    int fd = qemu_accept(sock->listener, NULL, NULL);

    if (fd < 0) {
        return;
    }
    if (sock->fd >= 0) {
        close(fd);
        return;
    }
    qemu_socket_set_nonblock(fd);
    connected(sock, fd);
}

static void socket_dial(void *opaque)
{
    IbSocket *sock = opaque;
    int fd = qemu_socket(AF_UNIX, SOCK_STREAM, 0);

    if (fd >= 0) {
        qemu_socket_set_nonblock(fd);
        if (!connect(fd, (struct sockaddr *)&sock->address,
                     sizeof(sock->address))) {
            connected(sock, fd);
            return;
        }
        close(fd);
    }
    redial_later(sock);
}

void ib_socket_announce(IbSocket *sock, bool ready)
{
    if (sock->ready != ready) {
        sock->ready = ready;
        queue_frame(sock, ready ? FRAME_READY : FRAME_NOT_READY, NULL, 0);
    }
}

static void plug_receive(IbPlug *plug, const uint8_t *wire, size_t size)
{
    queue_frame(container_of(plug, IbSocket, plug), FRAME_PACKET, wire, size);
}

static void plug_changed(IbPlug *plug)
{
    watch(container_of(plug, IbSocket, plug));
}

static const IbPlugOps socket_plug_ops = {
    .receive = plug_receive,
    .link_changed = plug_changed,
    .resume = plug_changed,
};

IbSocket *ib_socket_new(IbCable *cable, const char *path, bool listen,
                        Error **errp)
{
    IbSocket *sock;
    int listener = -1;

    if (!*path || strlen(path) >= sizeof(sock->address.sun_path)) {
        error_setg(errp, "a socket's path needs 1 to %zu bytes: '%s'",
                   sizeof(sock->address.sun_path) - 1, path);
        return NULL;
    }
    if (listen) {
        listener = unix_listen(path, errp);
        if (listener < 0) {
            return NULL;
        }
    }

    sock = g_new0(IbSocket, 1);
    sock->address.sun_family = AF_UNIX;
    strcpy(sock->address.sun_path, path);
    sock->listener = listener;
    sock->fd = -1;
    sock->out = g_byte_array_new();
    sock->flush = qemu_bh_new(socket_write, sock);
    sock->redial = timer_new_ms(QEMU_CLOCK_REALTIME, socket_dial, sock);
    sock->plug.ops = &socket_plug_ops;
    ib_plug_insert(&sock->plug, cable, &error_abort);

    if (listen) {
        qemu_socket_set_nonblock(listener);
        qemu_set_fd_handler(listener, socket_accept, NULL, sock);
    } else {
        socket_dial(sock);
    }
    return sock;
}

void ib_socket_free(IbSocket *sock)
{
    ib_plug_remove(&sock->plug);
    if (sock->listener >= 0) {
        unlink(sock->address.sun_path);
    }
    close_watched(&sock->listener);
    close_watched(&sock->fd);
    timer_free(sock->redial);
    qemu_bh_delete(sock->flush);
    g_byte_array_unref(sock->out);
    g_free(sock);
}
