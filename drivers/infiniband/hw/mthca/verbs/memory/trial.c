// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fast registration asks of the card what no proven driver has.  So the card shows
 * each of those things once, in loopback, before a consumer may rely on it.  Empty RDMA
 * writes, which real cards have been seen to fail, are tried likewise.  This file decides
 * when the checks are made, and what follows from them.
 */

#include "loopback.h"
#include "trial.h"

/* For checks that were left over, and have then come to no verdict. */
#define RETRY_DELAY (10 * HZ)

/* A disk that is reconnecting may be waiting for the trial. */
static unsigned int lock_trial(struct mthca_dev *dev)
{
	unsigned int scope = memalloc_noio_save();

	lockdep_assert_not_held(&mthca_dev_cmdq(dev)->gate);

	mutex_lock(&dev->trial.lock);
	return scope;
}

static void unlock_trial(struct mthca_dev *dev, unsigned int scope)
{
	mutex_unlock(&dev->trial.lock);
	memalloc_noio_restore(scope);
}

static bool is_decided(const struct mthca_trial *trial)
{
	return trial->passed || trial->failure;
}

/* Returns 0 if the checks have come to a verdict. */
static int hold_trial(struct mthca_dev *dev, const struct mthca_loop *loop)
{
	const struct mthca_check *failure = mthca_check_fast_reg(dev, loop);
	struct mthca_trial *trial = &dev->trial;

	lockdep_assert_held(&trial->lock);

	if (IS_ERR(failure))
		return PTR_ERR(failure);

	if (failure) {
		WRITE_ONCE(trial->failure, failure);
		dev_err(dev->log->dev,
			"the card fails the check \"%s\", and is refused fast registration%s; fast_reg=0 lets SRP do without\n",
			failure->name,
			trial->halfway && !failure->vital ? " for further consumers" : "");
	} else if (loop->limited) {
		WRITE_ONCE(trial->halfway, true);
		dev_info(dev->log->dev,
			 "no port has a full P_Key, so fast registration is checked only in part, and is used only as far as that\n");
	} else {
		WRITE_ONCE(trial->passed, true);
	}
	return 0;
}

static void finish_trial(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, trial.finish.work);
	struct mthca_trial *trial = &dev->trial;
	unsigned int scope = lock_trial(dev);
	struct mthca_loop loop;

	if (trial->halfway && !is_decided(trial) && !mthca_loop_choose(dev, &loop) &&
	    !loop.limited && hold_trial(dev, &loop))
		queue_delayed_work(system_freezable_wq, &trial->finish, RETRY_DELAY);
	unlock_trial(dev, scope);
}

/* Unlike the driver's own listener, this runs when the core's copy of the P_Keys is new. */
static void port_changed(struct ib_event_handler *watcher, struct ib_event *event)
{
	struct mthca_trial *trial = container_of(watcher, struct mthca_trial, watcher);

	if (event->event == IB_EVENT_PKEY_CHANGE || event->event == IB_EVENT_PORT_ACTIVE)
		mod_delayed_work(system_freezable_wq, &trial->finish, 0);
}

void mthca_trial_init(struct mthca_dev *dev)
{
	mutex_init(&dev->trial.lock);
	INIT_IB_EVENT_HANDLER(&dev->trial.watcher, &dev->ibdev, port_changed);
	INIT_DELAYED_WORK(&dev->trial.finish, finish_trial);
}

void mthca_trial_watch(struct mthca_dev *dev)
{
	ib_register_event_handler(&dev->trial.watcher);
}

void mthca_trial_unwatch(struct mthca_dev *dev)
{
	ib_unregister_event_handler(&dev->trial.watcher);
	cancel_delayed_work_sync(&dev->trial.finish);
}

/* A consumer at work loses its trust only if it relies on what has failed.  Context: any. */
enum mthca_trust mthca_trust_of(struct ib_pd *pd)
{
	const struct mthca_check *failure = READ_ONCE(to_mthca(pd->device)->trial.failure);
	enum mthca_trust trust = READ_ONCE(to_mthca_pd(pd)->trust);

	if (!failure)
		return trust;
	return failure->vital ? MTHCA_TRUST_NONE : min_t(int, trust, MTHCA_TRUST_PLAIN);
}

/* Make the checks that are due, and give @pd the trust that they allow. */
static int establish_trust(struct mthca_dev *dev, struct mthca_pd *pd, const char *verb)
{
	struct mthca_trial *trial = &dev->trial;
	struct mthca_loop loop = { .limited = true };
	int err;

	/* No key can be used before a port is active, and then the trial is due again. */
	if (!trial->halfway && mthca_loop_choose(dev, &loop))
		return 0;

	if (loop.limited && mthca_fast_reg_is_vouched_for(&dev->hca->settings)) {
		WRITE_ONCE(trial->waived, true);
		WRITE_ONCE(pd->trust, MTHCA_TRUST_FULL);
		return 0;
	}

	err = trial->halfway ? 0 : hold_trial(dev, &loop);
	if (err)
		return mthca_refuse(dev->log, err, verb,
				    "fast registration could not be checked this time: %pe",
				    ERR_PTR(err));
	if (!is_decided(trial))
		WRITE_ONCE(pd->trust, MTHCA_TRUST_PLAIN);
	return 0;
}

/**
 * mthca_try_fast_reg() - hold the trial, unless that has been done or must wait
 * @pd: of the consumer that is about to need it
 * @verb: for the log
 *
 * Context: outside the gate.
 * Return: 0 if the consumer may go on, or a negative errno.
 */
int mthca_try_fast_reg(struct ib_pd *pd, const char *verb)
{
	struct mthca_dev *dev = to_mthca(pd->device);
	struct mthca_trial *trial = &dev->trial;
	unsigned int scope;
	int err = 0;

	if (READ_ONCE(trial->passed) || mthca_trust_of(pd) == MTHCA_TRUST_FULL)
		return 0;

	scope = lock_trial(dev);
	if (!is_decided(trial))
		err = establish_trust(dev, to_mthca_pd(pd), verb);
	if (trial->failure && mthca_trust_of(pd) == MTHCA_TRUST_NONE)
		err = mthca_refuse(dev->log, -EOPNOTSUPP, verb,
				   "the card has failed the check \"%s\" of fast registration",
				   trial->failure->name);
	unlock_trial(dev, scope);
	return err;
}

/* For sysfs, which must not wait for a trial. */
int mthca_trial_show(struct mthca_dev *dev, char *text)
{
	const struct mthca_check *failure = READ_ONCE(dev->trial.failure);
	bool vouched = mthca_fast_reg_is_vouched_for(&dev->hca->settings);
	struct mthca_trial *trial = &dev->trial;

	if (!dev->hca->fast_reg)
		return sysfs_emit(text, "off\n");
	if (failure)
		return sysfs_emit(text, "failed %s\n", failure->name);
	if (READ_ONCE(trial->passed))
		return sysfs_emit(text, "passed\n");
	if (READ_ONCE(trial->halfway))
		return sysfs_emit(text, "%s\n", vouched ? "waived" : "partial");
	return sysfs_emit(text, "%s\n", READ_ONCE(trial->waived) ? "waived" : "untried");
}

/*
 * Find out, once, whether the card can do an RDMA write without data.  If the trial
 * cannot be held, such writes go to the card as they do with the stock driver.
 * Context: outside the gate.
 */
void mthca_try_empty_write(struct mthca_dev *dev)
{
	struct mthca_trial *trial = &dev->trial;
	unsigned int scope = lock_trial(dev);
	struct mthca_loop loop;
	int status;

	if (!trial->empty_writes_tried && !mthca_loop_choose(dev, &loop)) {
		status = mthca_check_empty_write(dev, &loop);
		if (status == IB_WC_LOC_QP_OP_ERR) {
			WRITE_ONCE(trial->empty_writes_fail, true);
			dev_info(dev->log->dev,
				 "the card fails empty RDMA writes; the driver completes the kernel's itself\n");
		}
		/* One that was sent, and not heard, has got past where those cards fail it. */
		trial->empty_writes_tried = trial->empty_writes_fail ||
					    status == (loop.limited ? IB_WC_RETRY_EXC_ERR : 0);
	}
	unlock_trial(dev, scope);
}
