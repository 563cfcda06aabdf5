// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicast groups.  The driver keeps them by GID, and places them in the card's
 * table; it never reads an entry back.  The lower half of that table holds the
 * heads of hash chains, and the upper half the groups that collide.
 */

#include "mcast.h"
#include "qp.h"

#define VERB "attach_mcast"

struct member {
	u32 qpn : 24;
	u32 of_process : 1;
	u32 of_libmthca : 1;
	/*
	 * The core holds a QP until each attach has had its detach, and a
	 * process can attach it to one group under several LIDs.
	 */
	u32 attaches;
};

struct group {
	struct rb_node node;
	union ib_gid gid;
	bool placed;
	/* If it is placed */
	struct group *next;
	u32 hash;
	u32 index;

	u32 nr_members;
	struct member members[MTHCA_GROUP_MEMBERS];
};

#define for_each_group(dev, group, next) \
	rbtree_postorder_for_each_entry_safe(group, next, &(dev)->groups.all, node)

static int compare_gid(const void *gid, const struct rb_node *node)
{
	return memcmp(gid, &rb_entry(node, struct group, node)->gid, sizeof(union ib_gid));
}

static bool sorts_before(struct rb_node *a, const struct rb_node *b)
{
	return compare_gid(&rb_entry(a, struct group, node)->gid, b) < 0;
}

static struct group *find_group(struct mthca_dev *dev, const union ib_gid *gid)
{
	lockdep_assert_held(&dev->groups.lock);

	return rb_entry_safe(rb_find(gid, &dev->groups.all, compare_gid), struct group, node);
}

static struct member *find_member(struct group *group, struct ib_qp *ibqp)
{
	struct member *member;

	for (member = group->members; member < group->members + group->nr_members; member++)
		if (member->qpn == to_mthca_qp(ibqp)->qpn)
			return member;
	return NULL;
}

/* Without @group, the entry is emptied. */
static int write_entry(struct mthca_dev *dev, u32 index, const struct group *group,
		       bool takes_away)
{
	struct mthca_group_entry entry = {};
	u32 i;

	mthca_assert_inside(dev);

	if (group) {
		entry.link = be32_encode_bits(group->next ? group->next->index : 0,
					      MTHCA_GROUP_NEXT);
		memcpy(entry.mgid, group->gid.raw, sizeof(entry.mgid));
		for (i = 0; i < group->nr_members; i++)
			entry.member[i] = cpu_to_be32(MTHCA_GROUP_MEMBER_VALID |
						      group->members[i].qpn);
	}

	return mthca_fw_write_mgm(mthca_dev_cmdq(dev), index, &entry, takes_away);
}

/* Only the firmware knows the hash function. */
static int find_hash(struct mthca_dev *dev, struct group *group)
{
	int err = mthca_fw_mgid_hash(mthca_dev_cmdq(dev), &group->gid, &group->hash);

	if (err)
		return err;

	if (group->hash >= dev->groups.overflow.first) {
		mthca_complain(dev->log, "the firmware's multicast hash %u is outside the table",
			       group->hash);
		return -EIO;
	}
	return 0;
}

static int place_as_head(struct mthca_dev *dev, struct group *group)
{
	int err;

	group->index = group->hash;
	err = xa_insert(&dev->groups.chains, group->hash, group, GFP_KERNEL);
	if (err)
		return err;

	err = write_entry(dev, group->index, group, false);
	if (err)
		xa_erase(&dev->groups.chains, group->hash);
	return err;
}

/* The entry is whole before the card can reach it. */
static int place_after(struct mthca_dev *dev, struct group *group, struct group *last,
		       bool for_process)
{
	int index, err;

	index = mthca_index_alloc(&dev->groups.overflow, for_process, VERB);
	if (index < 0)
		return index;

	group->index = index;
	last->next = group;
	err = write_entry(dev, index, group, false) ?: write_entry(dev, last->index, last, false);
	if (err) {
		last->next = NULL;
		mthca_number_free(&dev->groups.overflow, index);
	}
	return err;
}

/* The group before @group in its chain.  If it is not in there, the chain's last. */
static struct group *predecessor(struct mthca_dev *dev, const struct group *group)
{
	struct group *previous = xa_load(&dev->groups.chains, group->hash);

	if (previous == group)
		return NULL;
	while (previous && previous->next && previous->next != group)
		previous = previous->next;
	return previous;
}

static int place_group(struct mthca_dev *dev, struct group *group, bool for_process)
{
	struct group *last;
	int err;

	err = find_hash(dev, group);
	if (err)
		return err;

	group->next = NULL;
	last = predecessor(dev, group);
	err = last ? place_after(dev, group, last, for_process) : place_as_head(dev, group);
	group->placed = !err;
	return err;
}

/* A head cannot be unlinked, so its successor moves to its entry. */
static void displace_group(struct mthca_dev *dev, struct group *group)
{
	struct group *previous = predecessor(dev, group), *next = group->next;
	u32 freed = group->index;

	if (previous) {
		previous->next = next;
		write_entry(dev, previous->index, previous, true);
	} else {
		if (next)
			swap(freed, next->index);
		/* Replacing an entry takes no memory. */
		xa_store(&dev->groups.chains, group->hash, next, 0);
		write_entry(dev, group->hash, next, true);
	}

	if (freed != group->hash)
		mthca_number_free(&dev->groups.overflow, freed);
	group->placed = false;
}

/* The card is away.  The next must have room for all groups, whatever their hashes. */
static int check_room(struct mthca_dev *dev)
{
	const struct mthca_numbers *overflow = &dev->groups.overflow;

	return mthca_check_limit(dev->log, VERB, "while the card is away, the number of groups",
				 dev->groups.count, overflow->size - overflow->first + 1);
}

/* Such a QP leaves its groups when it is lost, and any other stays in them. */
static bool is_libmthcas(struct ib_qp *ibqp)
{
	return mthca_owner(ibqp->pd) && !mthca_has_our_provider(mthca_owner(ibqp->pd));
}

static int add_member(struct mthca_dev *dev, struct group *group, struct ib_qp *ibqp)
{
	bool of_process = mthca_owner(ibqp->pd);
	u32 most = of_process ? MTHCA_SHARED_MEMBERS : MTHCA_GROUP_MEMBERS;
	struct member *member = find_member(group, ibqp);
	int err;

	if (member) {
		member->attaches++;
		return 0;
	}
	if (group->nr_members >= most)
		return mthca_refuse(dev->log, -ENOMEM, VERB,
				    "group %pI6c has reached the limit of %u QPs", group->gid.raw,
				    most);

	group->members[group->nr_members++] = (struct member){
		.qpn = to_mthca_qp(ibqp)->qpn,
		.of_process = of_process,
		.of_libmthca = is_libmthcas(ibqp),
		.attaches = 1,
	};
	err = group->placed ? write_entry(dev, group->index, group, false) :
			      place_group(dev, group, of_process);
	if (err && mthca_dead(dev->hca))
		err = check_room(dev);
	if (err)
		group->nr_members--;
	return err;
}

static void free_if_empty(struct mthca_dev *dev, struct group *group)
{
	if (!group->nr_members) {
		rb_erase(&group->node, &dev->groups.all);
		WRITE_ONCE(dev->groups.count, dev->groups.count - 1);
		kfree(group);
	}
}

static int attach_member(struct mthca_dev *dev, struct ib_qp *ibqp, const union ib_gid *gid)
{
	struct group *group = find_group(dev, gid);
	int err;

	if (!group) {
		group = kzalloc(sizeof(*group), GFP_KERNEL);
		if (!group)
			return -ENOMEM;
		group->gid = *gid;
		rb_add(&group->node, &dev->groups.all, sorts_before);
		WRITE_ONCE(dev->groups.count, dev->groups.count + 1);
	}

	err = add_member(dev, group, ibqp);
	free_if_empty(dev, group);
	return err;
}

static int detach_member(struct mthca_dev *dev, struct ib_qp *ibqp, const union ib_gid *gid)
{
	struct group *group = find_group(dev, gid);
	struct member *member = group ? find_member(group, ibqp) : NULL;

	if (!member)
		return mthca_refuse(dev->log, -EINVAL, "detach_mcast", "the QP is no member");
	if (--member->attaches)
		return 0;

	*member = group->members[--group->nr_members];
	if (group->placed && group->nr_members)
		write_entry(dev, group->index, group, true);
	else if (group->placed)
		displace_group(dev, group);
	free_if_empty(dev, group);
	return 0;
}

/*
 * A QP that libmthca has lost must be refused.  ibacm would otherwise take its own for
 * sound, and keep its clients waiting for sends that never complete.
 */
int mthca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	bool mortal = is_libmthcas(ibqp);
	unsigned int scope = mthca_enter_unless(dev, mortal && mthca_qp_is_lost(qp));
	int err = mortal ? mthca_qp_check_alive(qp, VERB) : 0;

	if (!err) {
		mutex_lock(&dev->groups.lock);
		err = attach_member(dev, ibqp, gid);
		mutex_unlock(&dev->groups.lock);
	}
	mthca_leave(dev, scope);
	return err;
}

int mthca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	bool mortal = is_libmthcas(ibqp);
	unsigned int scope = mthca_enter_unless(dev, mortal && mthca_qp_is_lost(qp));
	int err = 0;

	if (!mortal || !mthca_qp_is_lost(qp)) {
		mutex_lock(&dev->groups.lock);
		err = detach_member(dev, ibqp, gid);
		mutex_unlock(&dev->groups.lock);
	}
	mthca_leave(dev, scope);
	return err;
}

static void drop_libmthcas(struct group *group)
{
	u32 i = group->nr_members;

	while (i--)
		if (group->members[i].of_libmthca)
			group->members[i] = group->members[--group->nr_members];
}

/* The card has forgotten its table, and libmthca's QPs for good.  The gate is shut. */
void mthca_groups_abandon(struct mthca_dev *dev)
{
	struct rb_node *node = rb_first(&dev->groups.all);

	while (node) {
		struct group *group = rb_entry(node, struct group, node);

		node = rb_next(node);
		group->placed = false;
		drop_libmthcas(group);
		free_if_empty(dev, group);
	}
	xa_destroy(&dev->groups.chains);
	ida_destroy(&dev->groups.overflow.ida);
	atomic_set(&dev->groups.overflow.used, 0);
}

static bool has_kernel_member(const struct group *group)
{
	u32 i;

	for (i = 0; i < group->nr_members; i++)
		if (!group->members[i].of_process)
			return true;
	return false;
}

/* A group of processes alone waits for mthca_groups_resume_member(). */
int mthca_groups_hand_over(struct mthca_dev *dev)
{
	struct group *group, *next;
	int err = 0;

	mthca_assert_shut(dev);

	for_each_group(dev, group, next)
		if (!err && has_kernel_member(group))
			err = place_group(dev, group, false);
	return err;
}

/* See to it that the card has the groups of a QP that our provider is resuming. */
int mthca_groups_resume_member(struct ib_qp *ibqp)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct group *group, *next;
	int err = 0;

	/* The core counts its attachments there. */
	if (!atomic_read(&ibqp->usecnt))
		return 0;

	mutex_lock(&dev->groups.lock);
	for_each_group(dev, group, next)
		if (!err && !group->placed && find_member(group, ibqp))
			err = place_group(dev, group, true);
	mutex_unlock(&dev->groups.lock);
	return err;
}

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

	mthca_groups_abandon(dev);
	for_each_group(dev, group, next)
		kfree(group);
}
