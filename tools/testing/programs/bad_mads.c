// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * bad_mads CARD LID SEED COUNT: sends malformed management datagrams to a port,
 * and then one with a P_Key index that the sender's port does not have.
 */
#include <endian.h>
#include <err.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAD_BYTES	256
#define NO_SUCH_PKEY	200

static const uint8_t classes[] = { 0x01, 0x01, 0x01, 0x03, 0x04, 0x04, 0x07, 0x09, 0x0a };
static const uint8_t methods[] = { 0x01, 0x01, 0x02, 0x02, 0x05, 0x07, 0x81 };

/* Mostly the sound value, so that the other fields are looked at. */
static uint32_t mostly(uint32_t sound)
{
	return lrand48() % 6 ? sound : (uint32_t)mrand48();
}

/* A peer has the right to these, and they would cut the port off. */
static bool reconfigures(const struct umad_hdr *header)
{
	uint16_t id = be16toh(header->attr_id);

	return header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED &&
	       header->method == UMAD_METHOD_SET && id >= UMAD_SM_ATTR_GUID_INFO &&
	       id <= UMAD_SM_ATTR_PKEY_TABLE;
}

static void invent(struct umad_hdr *header)
{
	do {
		for (int i = 0; i < MAD_BYTES; i++)
			((uint8_t *)header)[i] = lrand48();
		header->base_version = mostly(1);
		header->class_version = mostly(1);
		header->mgmt_class = mostly(classes[lrand48() % sizeof(classes)]);
		header->method = mostly(methods[lrand48() % sizeof(methods)]);
		header->attr_id = htobe16(mostly(lrand48() % 0x22));
		header->attr_mod = htobe32(mostly(lrand48() % 3));
	} while (reconfigures(header));
}

int main(int argc, char **argv)
{
	void *umad = NULL;
	int fd, agents[2], lid, sent = 0;
	struct umad_hdr *header;

	if (argc != 5)
		errx(2, "usage: bad_mads CARD LID SEED COUNT");
	fd = umad_open_port(argv[1], 1);
	if (fd < 0)
		errx(1, "cannot open %s", argv[1]);
	agents[0] = umad_register(fd, UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, NULL);
	agents[1] = umad_register(fd, UMAD_CLASS_PERF_MGMT, 1, 0, NULL);
	umad = calloc(1, umad_size() + MAD_BYTES);
	if (agents[0] < 0 || agents[1] < 0 || !umad)
		errx(1, "cannot register");
	header = umad_get_mad(umad);
	lid = atoi(argv[2]);
	srand48(atol(argv[3]));

	for (int left = atoi(argv[4]); left; left--) {
		int qp;

		invent(header);
		qp = mostly(header->mgmt_class != UMAD_CLASS_SUBN_LID_ROUTED) & 1;
		umad_set_addr(umad, lid, qp, 0, qp ? UMAD_QKEY : 0);
		sent += !umad_send(fd, agents[qp], umad, MAD_BYTES, 0, 0);
		usleep(2000);
	}
	printf("sent: %d\n", sent);

	*header = (struct umad_hdr){ .base_version = 1, .mgmt_class = UMAD_CLASS_PERF_MGMT,
				     .class_version = 1, .method = UMAD_METHOD_GET };
	umad_set_addr(umad, lid, 1, 0, UMAD_QKEY);
	umad_set_pkey(umad, NO_SUCH_PKEY);
	printf("bad_pkey_sent: %d\n", !umad_send(fd, agents[1], umad, MAD_BYTES, 0, 0));
	return 0;
}
