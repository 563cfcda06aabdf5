// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: read_during_remap CONFIG BAR ROUNDS
 *
 * Switches one card's BARs off and on through its CONFIG file, while another
 * CPU reads a register from the BAR file of a second card.  Prints how many
 * reads there were, and how many gave a wrong value.
 */

#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <linux/pci_regs.h>

#define BAR_SIZE	0x100000
#define MSIX_TABLE	0x82000
#define PATTERN		0x5eed1e55

static int open_or_exit(const char *path)
{
	int fd = open(path, O_RDWR);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void remap(int config, int rounds)
{
	for (int i = 1; i <= 2 * rounds; i++) {
		uint16_t command = htole16(i % 2 ? 0 : PCI_COMMAND_MEMORY);

		if (pwrite(config, &command, sizeof(command), PCI_COMMAND) < 0)
			err(1, "writing the command register");
	}
}

int main(int argc, char **argv)
{
	unsigned long reads = 0, wrong = 0;
	uint32_t *data;
	pid_t child;
	int status;
	char *bar;

	if (argc != 4)
		errx(2, "usage: read_during_remap CONFIG BAR ROUNDS");
	bar = mmap(NULL, BAR_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, open_or_exit(argv[2]), 0);
	if (bar == MAP_FAILED)
		err(1, "%s", argv[2]);
	data = (uint32_t *)(bar + MSIX_TABLE + PCI_MSIX_ENTRY_DATA);
	__atomic_store_n(data, PATTERN, __ATOMIC_RELAXED);

	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		remap(open_or_exit(argv[1]), atoi(argv[3]));
		return 0;
	}
	while (!waitpid(child, &status, WNOHANG))
		for (int i = 0; i < 1000; i++, reads++)
			wrong += __atomic_load_n(data, __ATOMIC_RELAXED) != PATTERN;
	printf("%lu %lu\n", reads, wrong);
	return status != 0;
}
