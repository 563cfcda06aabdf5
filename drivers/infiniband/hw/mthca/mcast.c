// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicast groups.  The lower half of the card's table holds the heads of
 * hash chains, and the upper half the groups that collide.  The driver keeps a
 * copy of every entry in use, and never reads one back.
 */

#include "fw.h"
#include "hw/port.h"
#include "mcast.h"
#include "qp.h"

#define VERB "attach_mcast"

struct group {
	struct group *next;
	u32 index;
	u32 members;
	/*
	 * The core holds a QP until each attach has had its detach, and a
	 * process can attach it to one group under several LIDs.
	 */
	u32 attaches[MTHCA_GROUP_MEMBERS];
	struct mthca_group_entry entry;
};

/* Where a group is, or where it would be appended. */
struct place {
	u32 hash;
	struct group *previous;
	struct group *group;
};

void mthca_groups_init(struct mthca_dev *dev)
{
	u32 entries = mthca_dev_table(dev, MTHCA_TABLE_GROUP)->at.entries;

	mutex_init(&dev->groups.lock);
	xa_init(&dev->groups.chains);
	mthca_numbers_init(&dev->groups.overflow, dev->log, entries / 2, entries,
			   "places for multicast groups whose hashes collide", "raise num_mcg");
}

/* Only a consumer that destroyed a QP without detaching it leaves anything. */
void mthca_groups_cleanup(struct mthca_dev *dev)
{
	struct group *group, *next;
	unsigned long hash;

	xa_for_each(&dev->groups.chains, hash, group) {
		for (; group; group = next) {
			next = group->next;
			kfree(group);
		}
	}
	xa_destroy(&dev->groups.chains);
	ida_destroy(&dev->groups.overflow.ida);
}

static struct mthca_cmd write_command(struct group *group)
{
	group->entry.link = be32_encode_bits(group->next ? group->next->index : 0,
					     MTHCA_GROUP_NEXT);
	return (struct mthca_cmd){
		.opcode = MTHCA_CMD_WRITE_MGM,
		.subject = group->index,
		.in = &group->entry,
		.in_size = sizeof(group->entry),
	};
}

static int write_group(struct mthca_dev *dev, struct group *group)
{
	struct mthca_cmd cmd = write_command(group);

	return mthca_cmd_run(mthca_dev_cmdq(dev), &cmd);
}

/* For taking something away, which the caller cannot be asked to repeat. */
static void rewrite_group(struct mthca_dev *dev, struct group *group)
{
	struct mthca_cmd cmd = write_command(group);

	mthca_cmd_insist(mthca_dev_cmdq(dev), &cmd);
}

static bool search_chain(struct place *place, struct group *head, const union ib_gid *gid)
{
	place->previous = NULL;
	for (place->group = head; place->group; place->group = place->group->next) {
		if (!memcmp(place->group->entry.mgid, gid->raw, sizeof(gid->raw)))
			return true;
		place->previous = place->group;
	}
	return false;
}

/* Only the firmware knows the hash function. */
static int find_by_hash(struct mthca_dev *dev, const union ib_gid *gid, struct place *place)
{
	struct mthca_cmd cmd = {
		.opcode = MTHCA_CMD_MGID_HASH,
		.in = gid->raw,
		.in_size = sizeof(gid->raw),
	};
	int err;

	err = mthca_cmd_run(mthca_dev_cmdq(dev), &cmd);
	if (err)
		return err;

	place->hash = FIELD_GET(MTHCA_GROUP_HASH, cmd.result);
	if (place->hash >= dev->groups.overflow.first) {
		mthca_complain(dev->log, "the firmware's multicast hash %u is outside the table",
			       place->hash);
		return -EIO;
	}
	search_chain(place, xa_load(&dev->groups.chains, place->hash), gid);
	return 0;
}

/* Slower, but it works without the firmware, as leaving a group must. */
static void find_anywhere(struct mthca_dev *dev, const union ib_gid *gid, struct place *place)
{
	struct group *head;
	unsigned long hash;

	place->group = NULL;
	xa_for_each(&dev->groups.chains, hash, head) {
		place->hash = hash;
		if (search_chain(place, head, gid))
			return;
	}
}

static __be32 member_of(struct ib_qp *ibqp)
{
	return cpu_to_be32(MTHCA_GROUP_MEMBER_VALID | to_mthca_qp(ibqp)->qpn);
}

static u32 find_member(const struct group *group, __be32 member)
{
	u32 i = 0;

	while (i < group->members && group->entry.member[i] != member)
		i++;
	return i;
}

static int add_member(struct mthca_dev *dev, struct group *group, __be32 member)
{
	u32 i = find_member(group, member);
	int err;

	if (i < group->members) {
		group->attaches[i]++;
		return 0;
	}
	if (group->members == MTHCA_GROUP_MEMBERS)
		return mthca_refuse(dev->log, -ENOMEM, VERB,
				    "group %pI6c has reached the limit of %u QPs",
				    group->entry.mgid, MTHCA_GROUP_MEMBERS);

	group->attaches[i] = 1;
	group->entry.member[i] = member;
	err = write_group(dev, group);
	if (err)
		group->entry.member[i] = 0;
	else
		group->members++;
	return err;
}

static int add_head(struct mthca_dev *dev, struct group *group, u32 hash)
{
	int err;

	group->index = hash;
	err = xa_insert(&dev->groups.chains, hash, group, GFP_KERNEL);
	if (err)
		return err;

	err = write_group(dev, group);
	if (err)
		xa_erase(&dev->groups.chains, hash);
	return err;
}

/* The entry is whole before the card can reach it. */
static int add_after(struct mthca_dev *dev, struct group *group, struct group *last)
{
	int index, err;

	index = mthca_index_alloc(&dev->groups.overflow, VERB);
	if (index < 0)
		return index;

	group->index = index;
	last->next = group;
	err = write_group(dev, group) ?: write_group(dev, last);
	if (err) {
		last->next = NULL;
		mthca_number_free(&dev->groups.overflow, index);
	}
	return err;
}

static int add_group(struct mthca_dev *dev, const struct place *place, const union ib_gid *gid,
		     __be32 member)
{
	struct group *group = kzalloc(sizeof(*group), GFP_KERNEL);
	int err;

	if (!group)
		return -ENOMEM;

	memcpy(group->entry.mgid, gid->raw, sizeof(gid->raw));
	group->members = 1;
	group->attaches[0] = 1;
	group->entry.member[0] = member;
	if (place->previous)
		err = add_after(dev, group, place->previous);
	else
		err = add_head(dev, group, place->hash);
	if (err)
		kfree(group);
	return err;
}

int mthca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct place place;
	int err;

	mutex_lock(&dev->groups.lock);
	err = find_by_hash(dev, gid, &place);
	if (!err)
		err = place.group ? add_member(dev, place.group, member_of(ibqp)) :
				    add_group(dev, &place, gid, member_of(ibqp));
	mutex_unlock(&dev->groups.lock);
	return err;
}

/* A head cannot move, so its successor's contents move to it. */
static void remove_group(struct mthca_dev *dev, const struct place *place)
{
	struct group *gone = place->group;
	struct group *changed = place->previous ?: gone;

	if (place->previous) {
		changed->next = gone->next;
	} else if (gone->next) {
		gone = gone->next;
		*changed = *gone;
		changed->index = place->hash;
	} else {
		memset(&changed->entry, 0, sizeof(changed->entry));
		xa_erase(&dev->groups.chains, place->hash);
	}

	rewrite_group(dev, changed);
	if (gone != changed)
		mthca_number_free(&dev->groups.overflow, gone->index);
	kfree(gone);
}

static int remove_member(struct mthca_dev *dev, const struct place *place, __be32 member)
{
	struct group *group = place->group;
	u32 i = group ? find_member(group, member) : 0;

	if (!group || i == group->members)
		return mthca_refuse(dev->log, -EINVAL, "detach_mcast", "the QP is no member");
	if (--group->attaches[i])
		return 0;

	/* Members must stay packed. */
	group->members--;
	group->attaches[i] = group->attaches[group->members];
	group->entry.member[i] = group->entry.member[group->members];
	group->entry.member[group->members] = 0;
	if (group->members)
		rewrite_group(dev, group);
	else
		remove_group(dev, place);
	return 0;
}

int mthca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct place place;
	int err;

	mutex_lock(&dev->groups.lock);
	find_anywhere(dev, gid, &place);
	err = remove_member(dev, &place, member_of(ibqp));
	mutex_unlock(&dev->groups.lock);
	return err;
}
