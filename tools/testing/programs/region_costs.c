// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What registered memory costs, in ticks of the TSC and in room in the card's
 * page table.  Prints "name: value" lines.
 *
 *   region_costs DEVICE churn REGIONS	 ticks to replace one of so many regions
 *   region_costs DEVICE fill PAGES	 how many regions of that size fit
 *   region_costs DEVICE gaps PAGES	 the same, and the entries that smaller ones then find
 *   region_costs DEVICE huge MIB	 the entries that so much of huge pages takes
 */

#include <err.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <x86intrin.h>
#include <infiniband/verbs.h>

#define PAGE		4096UL
#define SAMPLES		512
#define MAX_REGIONS	65536
/* The driver hands out entries in segments of this many. */
#define SEGMENT		8

static struct ibv_pd *pd;
static struct ibv_mr *regions[MAX_REGIONS];
static size_t nr_regions;

static void open_device(const char *name)
{
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct ibv_context *context;

	while (device && *device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!device || !*device)
		errx(1, "there is no device %s", name);
	context = ibv_open_device(*device);
	pd = context ? ibv_alloc_pd(context) : NULL;
	if (!pd)
		err(1, "cannot use %s", name);
}

static char *map(size_t size, int flags)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "cannot have %zu bytes", size);
	return memory;
}

/* Memory whose neighbouring pages lie apart, so that each needs an entry. */
static char *map_scattered(size_t pages)
{
	char *memory = map(pages * PAGE, 0);

	madvise(memory, pages * PAGE, MADV_NOHUGEPAGE);
	for (size_t first = 0; first < 2; first++)
		for (size_t page = first; page < pages; page += 2)
			memory[page * PAGE] = 1;
	return memory;
}

/* Add up to @most regions, until the card is full; return how many. */
static size_t add_regions(char *memory, size_t size, size_t most)
{
	size_t added;

	for (added = 0; added < most; added++) {
		if (nr_regions == MAX_REGIONS)
			errx(1, "more than %d regions", MAX_REGIONS);
		regions[nr_regions] = ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE);
		if (!regions[nr_regions] && errno != ENOMEM)
			err(1, "ibv_reg_mr");
		if (!regions[nr_regions])
			break;
		nr_regions++;
	}
	return added;
}

static void drop(struct ibv_mr *region)
{
	errno = ibv_dereg_mr(region);
	if (errno)
		err(1, "ibv_dereg_mr");
}

static int compare_ticks(const void *a, const void *b)
{
	return (*(uint64_t *)a > *(uint64_t *)b) - (*(uint64_t *)a < *(uint64_t *)b);
}

static void report_median(const char *name, uint64_t *ticks)
{
	qsort(ticks, SAMPLES, sizeof(*ticks), compare_ticks);
	printf("%s: %lu\n", name, ticks[SAMPLES / 2]);
}

static void churn(size_t count)
{
	uint64_t destroy[SAMPLES], create[SAMPLES];
	char *memory = map_scattered(1);

	if (add_regions(memory, PAGE, count) != count)
		errx(1, "no room for %zu regions", count);

	for (size_t i = 0; i < SAMPLES; i++) {
		struct ibv_mr **region = &regions[i * count / SAMPLES];
		uint64_t start = __rdtsc();

		drop(*region);
		destroy[i] = __rdtsc() - start;
		start = __rdtsc();
		*region = ibv_reg_mr(pd, memory, PAGE, IBV_ACCESS_LOCAL_WRITE);
		create[i] = __rdtsc() - start;
		if (!*region)
			err(1, "ibv_reg_mr");
	}
	report_median("destroy_mr", destroy);
	report_median("create_mr", create);
	printf("rounds: %d\n", SAMPLES);
}

static void fill(size_t pages)
{
	printf("regions: %zu\n", add_regions(map_scattered(pages), pages * PAGE, SIZE_MAX));
}

/* The free entries, found by taking them all for a moment. */
static size_t room(void)
{
	const size_t largest = 1024;
	char *memory = map_scattered(largest);
	size_t kept = nr_regions, entries = 0;

	for (size_t pages = largest; pages >= SEGMENT; pages /= 2)
		entries += pages * add_regions(memory, pages * PAGE, SIZE_MAX);
	while (nr_regions > kept)
		drop(regions[--nr_regions]);
	return entries;
}

static void gaps(size_t pages)
{
	fill(pages);
	printf("entries: %zu\n", room());
}

static void huge(size_t mib)
{
	char *memory = map(mib << 20, MAP_HUGETLB | MAP_POPULATE);
	size_t before = room();

	if (!add_regions(memory, mib << 20, 1))
		errx(1, "no room for %zu MiB", mib);
	printf("entries: %zu\n", before - room());
}

int main(int argc, char **argv)
{
	size_t number = argc == 4 ? strtoul(argv[3], NULL, 0) : 0;

	if (!number)
		errx(2, "usage: region_costs DEVICE churn|fill|gaps|huge NUMBER");
	open_device(argv[1]);

	if (!strcmp(argv[2], "churn"))
		churn(number);
	else if (!strcmp(argv[2], "fill"))
		fill(number);
	else if (!strcmp(argv[2], "gaps"))
		gaps(number);
	else if (!strcmp(argv[2], "huge"))
		huge(number);
	else
		errx(2, "there is no measurement %s", argv[2]);
	return 0;
}
