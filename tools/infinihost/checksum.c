/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: IPv4, TCP and UDP checksums of IPoIB datagrams */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "net/eth.h"
#include "qp.h"

#define IPOIB_HEADER    4
#define IP_SUM          10
#define IP_ADDRESSES    12
#define TCP_SUM         16
#define UDP_SUM         6

typedef struct IhIpPacket {
    uint8_t *header, *body;
    unsigned header_bytes, body_bytes, protocol;
    uint8_t *body_sum;          /* NULL unless whole, and TCP or UDP */
} IhIpPacket;

static bool find_ipv4(uint8_t *frame, size_t size, IhIpPacket *ip)
{
    uint8_t *header = frame + IPOIB_HEADER;
    unsigned total, sum;

    if (size < IPOIB_HEADER + sizeof(struct ip_header) ||
        lduw_be_p(frame) != ETH_P_IP || header[0] >> 4 != 4) {
        return false;
    }
    total = lduw_be_p(header + 2);
    *ip = (IhIpPacket) {
        .header = header,
        .header_bytes = (header[0] & 0xf) * 4,
        .protocol = header[9],
    };
    if (ip->header_bytes < sizeof(struct ip_header) ||
        total < ip->header_bytes || total > size - IPOIB_HEADER) {
        return false;
    }
    ip->body = header + ip->header_bytes;
    ip->body_bytes = total - ip->header_bytes;

    sum = ip->protocol == IP_PROTO_TCP ? TCP_SUM :
          ip->protocol == IP_PROTO_UDP ? UDP_SUM : 0;
    if (sum && sum + 2 <= ip->body_bytes &&
        !(lduw_be_p(header + 6) & (IP_MF | IP_OFFMASK))) {
        ip->body_sum = ip->body + sum;
    }
    return true;
}

static uint16_t body_checksum(const IhIpPacket *ip)
{
    return net_checksum_tcpudp(ip->body_bytes, ip->protocol,
                               ip->header + IP_ADDRESSES, ip->body);
}

bool ih_checksums_insert(uint8_t *frame, size_t size, bool header, bool body)
{
    IhIpPacket ip;

    if (!(header || body) || !find_ipv4(frame, size, &ip)) {
        return false;
    }
    if (header) {
        stw_be_p(ip.header + IP_SUM, 0);
        stw_be_p(ip.header + IP_SUM,
                 net_raw_checksum(ip.header, ip.header_bytes));
    }
    if (body && ip.body_sum) {
        stw_be_p(ip.body_sum, 0);
        stw_be_p(ip.body_sum, body_checksum(&ip) ?: 0xffff);
    }
    return true;
}

bool ih_checksums_good(const uint8_t *frame, size_t size)
{
    IhIpPacket ip;

    return find_ipv4((uint8_t *)frame, size, &ip) && ip.body_sum &&
           !net_raw_checksum(ip.header, ip.header_bytes) && !body_checksum(&ip);
}
