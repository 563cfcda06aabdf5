// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The firmware's command queue.
 *
 * Until event queues exist, one command runs at a time and is polled for.
 * Afterwards several are in flight, and replies find their slots by token.
 * Waits cannot be interrupted, since a command that was abandoned may still
 * take effect.  One that times out stops the card for the same reason.
 */

#include <linux/dma-mapping.h>
#include <linux/delay.h>
#include <linux/jiffies.h>
#include <trace/events/mthca.h>

#include "cmd.h"
#include "cmd_names.h"

#define POLL_SPINS		32
#define POLL_SLEEP_US		50
/* How often a waiter looks for a reply whose interrupt was lost. */
#define FETCH_INTERVAL		HZ
#define SHORT_FETCH_INTERVAL	(HZ / 20)

/* A token's low bits name the slot, and the rest count its uses. */
static_assert(!(MTHCA_CMD_SLOTS & (MTHCA_CMD_SLOTS - 1)));

void mthca_cmdq_init(struct mthca_cmdq *cmdq, struct device *dma_device, struct mthca_log *log,
		     const struct mthca_cmdq_ops *ops, const u32 *timeout_ms)
{
	unsigned int i;

	cmdq->dma_device = dma_device;
	cmdq->log = log;
	cmdq->ops = ops;
	cmdq->timeout_ms = timeout_ms;
	cmdq->state = MTHCA_CMDQ_AWAY;
	mutex_init(&cmdq->submit_lock);
	spin_lock_init(&cmdq->lock);
	init_rwsem(&cmdq->gate);
	init_waitqueue_head(&cmdq->slot_freed);
	ATOMIC_INIT_NOTIFIER_HEAD(&cmdq->death);

	for (i = 0; i < MTHCA_CMD_SLOTS; i++) {
		init_completion(&cmdq->slots[i].done);
		cmdq->slots[i].token = i;
	}
}

static bool alloc_mailbox(struct mthca_cmdq *cmdq, struct mthca_mailbox *box)
{
	box->cpu = dma_alloc_coherent(cmdq->dma_device, MTHCA_MAILBOX_SIZE,
				      &box->dma, GFP_KERNEL);
	return box->cpu;
}

static void free_mailbox(struct mthca_cmdq *cmdq, struct mthca_mailbox *box)
{
	dma_free_coherent(cmdq->dma_device, MTHCA_MAILBOX_SIZE, box->cpu, box->dma);
}

static void put_slot(struct mthca_cmdq *cmdq, struct mthca_cmd_slot *slot)
{
	spin_lock_irq(&cmdq->lock);
	slot->awaited = false;
	__set_bit(slot - cmdq->slots, &cmdq->free);
	spin_unlock_irq(&cmdq->lock);
	wake_up(&cmdq->slot_freed);
}

/* Allow up to @total commands in flight. */
int mthca_cmdq_add_slots(struct mthca_cmdq *cmdq, unsigned int total)
{
	while (cmdq->nr_slots < min_t(u32, total, MTHCA_CMD_SLOTS)) {
		struct mthca_cmd_slot *slot = &cmdq->slots[cmdq->nr_slots];

		if (!alloc_mailbox(cmdq, &slot->in))
			return -ENOMEM;
		if (!alloc_mailbox(cmdq, &slot->out)) {
			free_mailbox(cmdq, &slot->in);
			return -ENOMEM;
		}
		cmdq->nr_slots++;
		put_slot(cmdq, slot);
	}
	return 0;
}

void mthca_cmdq_free_slots(struct mthca_cmdq *cmdq)
{
	while (cmdq->nr_slots) {
		struct mthca_cmd_slot *slot = &cmdq->slots[--cmdq->nr_slots];

		free_mailbox(cmdq, &slot->in);
		free_mailbox(cmdq, &slot->out);
	}
	cmdq->free = 0;
}

/* No command may be running.  NULL returns to polling. */
void mthca_cmdq_use_events(struct mthca_cmdq *cmdq,
			   void (*fetch_replies)(struct mthca_cmdq *cmdq))
{
	cmdq->fetch_replies = fetch_replies;
}

static void set_state(struct mthca_cmdq *cmdq, enum mthca_cmdq_state state)
{
	lockdep_assert_held(&cmdq->lock);

	/* Pairs with mthca_cmdq_state(). */
	smp_store_release(&cmdq->state, state);
}

/*
 * Stop the card's DMA, and fail all commands until it has been reset.  False
 * if that had been done.  Context: any.
 */
bool mthca_cmdq_stop(struct mthca_cmdq *cmdq)
{
	unsigned long flags;
	unsigned int i;
	bool was_up;

	spin_lock_irqsave(&cmdq->lock, flags);
	was_up = cmdq->state >= MTHCA_CMDQ_BOOTING;
	if (was_up) {
		cmdq->ops->stop_dma(cmdq);
		set_state(cmdq, mthca_cmdq_running(cmdq) ? MTHCA_CMDQ_DEAD : MTHCA_CMDQ_AWAY);
		for (i = 0; i < MTHCA_CMD_SLOTS; i++)
			complete(&cmdq->slots[i].done);
	}
	spin_unlock_irqrestore(&cmdq->lock, flags);

	wake_up_all(&cmdq->slot_freed);
	return was_up;
}

/* Stop a card that has failed, and say why.  Context: any. */
void mthca_cmdq_kill(struct mthca_cmdq *cmdq, const char *format, ...)
{
	char reason[MTHCA_REASON_SIZE];
	va_list args;

	if (!mthca_cmdq_stop(cmdq))
		return;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	dev_err(cmdq->log->dev, "card stopped: %s\n", reason);
	atomic_notifier_call_chain(&cmdq->death, 0, reason);
}

/*
 * Go on to the state @to.  False unless the card was in the one before, as when it
 * has been stopped meanwhile.  No command may be running when it begins to boot.
 */
bool mthca_cmdq_advance(struct mthca_cmdq *cmdq, enum mthca_cmdq_state to)
{
	bool due;

	spin_lock_irq(&cmdq->lock);
	due = cmdq->state + 1 == to;
	if (due) {
		if (to == MTHCA_CMDQ_BOOTING)
			cmdq->fetch_replies = NULL;
		else if (to == MTHCA_CMDQ_LOADING)
			WRITE_ONCE(cmdq->life, cmdq->life + 1);
		set_state(cmdq, to);
	}
	spin_unlock_irq(&cmdq->lock);
	return due;
}

/* No verb sends these, so verbs go on while the firmware starts. */
static bool is_about_firmware(enum mthca_opcode opcode)
{
	switch (opcode) {
	case MTHCA_CMD_SYS_EN:
	case MTHCA_CMD_SYS_DIS:
	case MTHCA_CMD_QUERY_FW:
	case MTHCA_CMD_QUERY_DDR:
	case MTHCA_CMD_ENABLE_LAM:
	case MTHCA_CMD_DISABLE_LAM:
	case MTHCA_CMD_MAP_FA:
	case MTHCA_CMD_UNMAP_FA:
	case MTHCA_CMD_RUN_FW:
	case MTHCA_CMD_QUERY_DEV_LIM:
		return true;
	default:
		return false;
	}
}

static bool admits(const struct mthca_cmdq *cmdq, enum mthca_opcode opcode)
{
	return !mthca_cmdq_dead(cmdq) ||
	       (mthca_cmdq_state(cmdq) == MTHCA_CMDQ_BOOTING && is_about_firmware(opcode));
}

/* Deliver a completion event.  False if no command awaits it.  Context: any. */
bool mthca_cmd_reply(struct mthca_cmdq *cmdq, u16 token, u8 status, u64 result)
{
	struct mthca_cmd_slot *slot = &cmdq->slots[token % MTHCA_CMD_SLOTS];
	unsigned long flags;
	bool wanted;

	spin_lock_irqsave(&cmdq->lock, flags);
	wanted = slot->awaited && !slot->answered && slot->token == token;
	if (wanted) {
		slot->status = status;
		slot->result = result;
		slot->answered = true;
		complete(&slot->done);
	}
	spin_unlock_irqrestore(&cmdq->lock, flags);

	if (!wanted) {
		mthca_count(cmdq->log, MTHCA_BAD_EVENTS);
		mthca_complain(cmdq->log, "dropped a reply with token %#x, which no command has",
			       token);
	}
	return wanted;
}

/* Returns NULL if the card does not take the command now. */
static struct mthca_cmd_slot *get_slot(struct mthca_cmdq *cmdq, enum mthca_opcode opcode)
{
	struct mthca_cmd_slot *slot = NULL;

	spin_lock_irq(&cmdq->lock);
	wait_event_lock_irq(cmdq->slot_freed, cmdq->free || !admits(cmdq, opcode), cmdq->lock);
	if (admits(cmdq, opcode)) {
		slot = &cmdq->slots[__ffs(cmdq->free)];
		__clear_bit(slot - cmdq->slots, &cmdq->free);
		reinit_completion(&slot->done);
		slot->token += MTHCA_CMD_SLOTS;
		slot->answered = false;
		slot->awaited = cmdq->fetch_replies;
	}
	spin_unlock_irq(&cmdq->lock);
	return slot;
}

static u32 timeout_of(const struct mthca_cmdq *cmdq, const struct mthca_cmd *cmd)
{
	return min_not_zero(cmd->timeout_ms, READ_ONCE(*cmdq->timeout_ms));
}

static unsigned long deadline(const struct mthca_cmdq *cmdq, const struct mthca_cmd *cmd)
{
	return jiffies + msecs_to_jiffies(timeout_of(cmdq, cmd));
}

/* Wait until the command register is idle, and return its control dword. */
static int wait_for_register(struct mthca_cmdq *cmdq, const struct mthca_cmd *cmd, u32 *control)
{
	unsigned long end = deadline(cmdq, cmd);
	unsigned int spins = 0;

	lockdep_assert_held(&cmdq->submit_lock);

	while (mthca_cmdq_state(cmdq) >= MTHCA_CMDQ_BOOTING) {
		bool late = time_after(jiffies, end);

		*control = cmdq->ops->read(cmdq, MTHCA_HCR_CONTROL);
		if (*control == U32_MAX)
			mthca_cmdq_kill(cmdq, "its registers read as all ones");
		else if (!(*control & MTHCA_HCR_GO))
			return 0;
		else if (late)
			return -ETIMEDOUT;
		else if (++spins > POLL_SPINS)
			usleep_range(POLL_SLEEP_US, 2 * POLL_SLEEP_US);
	}
	return -EIO;
}

static int submit_cmd(struct mthca_cmdq *cmdq, const struct mthca_cmd *cmd,
		      const struct mthca_cmd_slot *slot)
{
	u64 in = cmd->in ? slot->in.dma : cmd->value;
	u64 out = cmd->out_size ? slot->out.dma : 0;
	const u32 dwords[MTHCA_HCR_DWORDS] = {
		upper_32_bits(in), lower_32_bits(in),
		cmd->subject,
		upper_32_bits(out), lower_32_bits(out),
		FIELD_PREP(MTHCA_HCR_TOKEN, slot->token),
		MTHCA_HCR_GO | (cmdq->fetch_replies ? MTHCA_HCR_EVENT : 0) |
		FIELD_PREP(MTHCA_HCR_VARIANT, cmd->variant) | cmd->opcode,
	};
	u32 control;
	int err;

	lockdep_assert_held(&cmdq->submit_lock);

	if (cmdq->fetch_replies && cmdq->ops->ring(cmdq, dwords))
		return 0;

	err = wait_for_register(cmdq, cmd, &control);
	if (!err)
		cmdq->ops->write(cmdq, dwords);
	return err;
}

static int poll_for_reply(struct mthca_cmdq *cmdq, const struct mthca_cmd *cmd,
			  struct mthca_cmd_slot *slot)
{
	u32 control;
	int err;

	err = wait_for_register(cmdq, cmd, &control);
	if (err)
		return err;

	slot->status = FIELD_GET(MTHCA_HCR_STATUS, control);
	slot->result = (u64)cmdq->ops->read(cmdq, MTHCA_HCR_RESULT) << 32;
	slot->result |= cmdq->ops->read(cmdq, MTHCA_HCR_RESULT + 4);
	return 0;
}

static int sleep_for_reply(struct mthca_cmdq *cmdq, const struct mthca_cmd *cmd,
			   struct mthca_cmd_slot *slot)
{
	long interval = cmd->doubtful_interrupt ? SHORT_FETCH_INTERVAL : FETCH_INTERVAL;
	unsigned long end = deadline(cmdq, cmd);
	long left;

	do {
		left = clamp_t(long, end - jiffies, 0, interval);
		if (!wait_for_completion_timeout(&slot->done, left)) {
			cmdq->fetch_replies(cmdq);
			if (!completion_done(&slot->done))
				continue;
		}
		return slot->answered ? 0 : -EIO;
	} while (left);

	return -ETIMEDOUT;
}

static int exchange_cmd(struct mthca_cmdq *cmdq, const struct mthca_cmd *cmd,
			struct mthca_cmd_slot *slot)
{
	int err;

	mutex_lock(&cmdq->submit_lock);
	err = submit_cmd(cmdq, cmd, slot);
	if (!err && !cmdq->fetch_replies)
		err = poll_for_reply(cmdq, cmd, slot);
	mutex_unlock(&cmdq->submit_lock);

	if (!err && cmdq->fetch_replies)
		err = sleep_for_reply(cmdq, cmd, slot);

	if (err == -ETIMEDOUT) {
		mthca_count(cmdq->log, MTHCA_CMD_TIMEOUTS);
		mthca_cmdq_kill(cmdq, "%s timed out after %u ms",
				mthca_opcode_name(cmd->opcode), timeout_of(cmdq, cmd));
	}
	return err;
}

static int judge_status(struct mthca_cmdq *cmdq, const struct mthca_cmd *cmd)
{
	const struct mthca_status_info *info = mthca_status_info(cmd->status);

	if (info->err && cmd->status != cmd->expected && !cmd->quiet) {
		mthca_count(cmdq->log, MTHCA_CMD_FAILURES);
		mthca_report(cmdq->log, cmd->by_process, "%s of %#x failed with status %#04x: %s",
			     mthca_opcode_name(cmd->opcode), cmd->subject, cmd->status, info->text);
	}
	return info->err;
}

/**
 * mthca_cmd_run() - run a command and wait for its reply
 * @cmdq: the card's command queue
 * @cmd: the command
 *
 * Return: 0, the errno for the firmware's status, or, with the card dead and
 * no status, -ETIMEDOUT or -EIO.
 */
int mthca_cmd_run(struct mthca_cmdq *cmdq, struct mthca_cmd *cmd)
{
	struct mthca_cmd_slot *slot;
	int err;

	might_sleep();
	cmd->status = MTHCA_STATUS_OK;

	slot = get_slot(cmdq, cmd->opcode);
	if (!slot)
		return -EIO;

	if (cmd->in)
		memcpy(slot->in.cpu, cmd->in, cmd->in_size);
	memset(slot->out.cpu, 0, cmd->out_size);

	err = exchange_cmd(cmdq, cmd, slot);
	if (!err) {
		cmd->status = slot->status;
		cmd->result = slot->result;
		err = judge_status(cmdq, cmd);
	}
	if (!err && cmd->out)
		memcpy(cmd->out, slot->out.cpu, cmd->out_size);
	put_slot(cmdq, slot);

	if (trace_mthca_command_enabled())
		trace_mthca_command(cmdq->log->dev, mthca_opcode_name(cmd->opcode),
				    cmd->subject, cmd->status, err);
	return err;
}

/*
 * Run a command that gives the card something.  On a dead card that is as good
 * as done, because recovery gives the next one whatever still matters.
 */
int mthca_cmd_tell(struct mthca_cmdq *cmdq, struct mthca_cmd *cmd)
{
	int err = mthca_cmd_run(cmdq, cmd);

	return admits(cmdq, cmd->opcode) ? err : 0;
}

/*
 * Run a command from outside the gate, without waiting for recovery.  Returns
 * -ENETDOWN if the card is away.
 */
int mthca_cmd_ask(struct mthca_cmdq *cmdq, struct mthca_cmd *cmd)
{
	int err;

	if (!down_read_trylock(&cmdq->gate))
		return -ENETDOWN;

	err = mthca_cmd_run(cmdq, cmd);
	if (err && mthca_cmdq_dead(cmdq))
		err = -ENETDOWN;
	up_read(&cmdq->gate);
	return err;
}

/**
 * mthca_cmd_insist() - take something back from the card
 * @cmdq: the card's command queue
 * @cmd: a command that ends the card's use of some memory
 *
 * If the command fails the card is stopped, so the memory can be freed in
 * either case.
 */
void mthca_cmd_insist(struct mthca_cmdq *cmdq, struct mthca_cmd *cmd)
{
	if (mthca_cmd_tell(cmdq, cmd))
		mthca_cmdq_kill(cmdq, "%s failed, so it may still use freed memory",
				mthca_opcode_name(cmd->opcode));
}
