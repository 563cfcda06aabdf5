// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The policy behind the mtu_cap parameter. */

#include <linux/errno.h>
#include <linux/kstrtox.h>
#include <linux/log2.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "mtu.h"

int mthca_mtu_parse(const char *text, int *setting)
{
	unsigned int bytes;

	if (sysfs_streq(text, "auto")) {
		*setting = MTHCA_MTU_AUTO;
		return 0;
	}
	if (kstrtouint(text, 10, &bytes))
		return -EINVAL;
	if (bytes != MTHCA_MTU_UNCAPPED &&
	    (bytes < 256 || bytes > 2048 || !is_power_of_2(bytes)))
		return -EINVAL;

	*setting = bytes;
	return 0;
}

/* The MTUCap of a card's ports, in bytes like @firmware_limit. */
unsigned int mthca_mtu_cap(int setting, const struct mthca_chip *chip,
			   unsigned int firmware_limit)
{
	switch (setting) {
	case MTHCA_MTU_UNCAPPED:
		return firmware_limit;
	case MTHCA_MTU_AUTO:
		return min(chip->preferred_mtu, firmware_limit);
	default:
		return min_t(unsigned int, setting, firmware_limit);
	}
}
