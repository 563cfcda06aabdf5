// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Interrupts: connecting the event queues to them, and proving that they work. */

#include <linux/iopoll.h>

#include "compat.h"
#include "hca.h"
#include "hw/setup.h"

#define MAX_ASYNC_EVENTS	16000
#define MAX_PROCESS_EVENTS	32000
#define INTERRUPT_WAIT_US	(100 * USEC_PER_MSEC)
#define INTX_PINS		64

#define ASYNC_EVENTS (BIT(MTHCA_EVENT_MIGRATED) | BIT(MTHCA_EVENT_ESTABLISHED) |	\
		      BIT(MTHCA_EVENT_DRAINED) | BIT(MTHCA_EVENT_CQ_FAILED) |		\
		      BIT(MTHCA_EVENT_QP_FAILED) | BIT(MTHCA_EVENT_MIGRATION_FAILED) |	\
		      BIT(MTHCA_EVENT_CARD_FAILED) | BIT(MTHCA_EVENT_PORT) |		\
		      BIT(MTHCA_EVENT_DDR_CORRECTED) | BIT(MTHCA_EVENT_INVALID_REQUEST) | \
		      BIT(MTHCA_EVENT_ACCESS_VIOLATION))
#define SRQ_EVENTS (BIT(MTHCA_EVENT_SRQ_FAILED) | BIT(MTHCA_EVENT_LAST_WQE) | \
		    BIT(MTHCA_EVENT_SRQ_LIMIT))

static unsigned int serve_queue(struct mthca_eq *eq, bool fired)
{
	unsigned int events;

	WRITE_ONCE(eq->interrupted, true);
	events = mthca_eq_drain(eq);

	/* A fatal error fires this queue, but leaves no entry in it. */
	if (fired && !events && eq->role == MTHCA_EQ_ASYNC)
		queue_work(eq->eqs->workqueue, eq->eqs->check_health);
	return events;
}

static irqreturn_t control_interrupt(int irq, void *data)
{
	struct mthca_eq *eq = data;

	if (mthca_eqs_running(eq->eqs)) {
		serve_queue(eq, true);
		mthca_eq_arm(eq->eqs, BIT(eq->eqn));
	}
	return IRQ_HANDLED;
}

/* Tavor mode tells which queues fired.  Mem-free, any may have. */
static irqreturn_t intx_interrupt(int irq, void *data)
{
	struct mthca_eqs *eqs = ((struct mthca_eq *)data)->eqs;
	u32 cause = U32_MAX, served = 0;
	unsigned int i, events = 0;

	if (!mthca_eqs_running(eqs))
		return IRQ_NONE;

	mthca_bus_write(eqs->bus, eqs->fw->intx_clear + (eqs->intx_pin < 32 ? 4 : 0),
			BIT(eqs->intx_pin % 32));

	if (!eqs->memfree) {
		cause = mthca_bus_read(eqs->bus, MTHCA_REG_EVENT_CAUSE);
		if (cause == U32_MAX)
			mthca_cmdq_kill(&eqs->bus->cmdq, "its registers read as all ones");
		if (!cause || cause == U32_MAX)
			return IRQ_NONE;
		mthca_bus_write(eqs->bus, MTHCA_REG_EVENT_CAUSE_CLEAR, cause);
	}

	for (i = 0; i < eqs->count; i++) {
		if (cause & BIT(eqs->eq[i].eqn)) {
			events += serve_queue(&eqs->eq[i], !eqs->memfree);
			served |= BIT(eqs->eq[i].eqn);
		}
	}
	mthca_eq_arm(eqs, served);
	return IRQ_RETVAL(events || !eqs->memfree);
}

static void fetch_replies(struct mthca_cmdq *cmdq)
{
	struct mthca_hca *hca = container_of(cmdq, struct mthca_hca, bus.cmdq);
	struct mthca_eq *eq = hca->eqs.replies;

	if (mthca_eq_drain(eq)) {
		mthca_complain(hca->log, "the firmware replied, but no interrupt came");
		mthca_eq_arm(&hca->eqs, BIT(eq->eqn));
	}
}

/* The queue under test may be one whose handler takes no lock. */
static void fetch_test_reply(struct mthca_cmdq *cmdq)
{
	struct mthca_eqs *eqs = &container_of(cmdq, struct mthca_hca, bus.cmdq)->eqs;
	struct mthca_eq *eq = eqs->replies;

	disable_irq(eq->irq);
	if (mthca_eq_drain(eq))
		mthca_eq_arm(eqs, BIT(eq->eqn));
	enable_irq(eq->irq);
}

/* How many events a queue must hold. */
static u32 queue_capacity(const struct mthca_hca *hca, enum mthca_eq_role role)
{
	const struct mthca_extent *cqs = &hca->tables[MTHCA_TABLE_CQ].at;

	switch (role) {
	case MTHCA_EQ_COMMAND:
		return MTHCA_CMD_SLOTS;
	case MTHCA_EQ_ASYNC:
		return min_t(u32, 2 * hca->tables[MTHCA_TABLE_QP].at.entries, MAX_ASYNC_EVENTS);
	case MTHCA_EQ_COMPLETION:
		if (hca->chip->memfree)
			return min_t(u32, cqs->entries - cqs->reserved, MTHCA_RECORD_QUEUES);
		return cqs->entries - cqs->reserved;
	default:
		return min_t(u32, cqs->entries - cqs->reserved, MAX_PROCESS_EVENTS);
	}
}

static int request_message(struct mthca_hca *hca, unsigned int i)
{
	static const char *const roles[] = { "comp", "async", "cmd" };
	struct mthca_eq *eq = &hca->eqs.eq[i];
	unsigned int vector = i < MTHCA_BASIC_EQS ? 0 : i - MTHCA_BASIC_EQS + 1;
	const char *address = pci_name(hca->bus.pdev);

	if (vector)
		snprintf(eq->irq_name, sizeof(eq->irq_name), KBUILD_MODNAME "-comp%u@pci:%s",
			 vector, address);
	else
		snprintf(eq->irq_name, sizeof(eq->irq_name), KBUILD_MODNAME "-%s@pci:%s",
			 roles[eq->role], address);

	return request_irq(eq->irq, eq->role == MTHCA_EQ_COMPLETION ?
			   mthca_eq_completion_interrupt : control_interrupt, 0, eq->irq_name, eq);
}

static int request_line(struct mthca_hca *hca)
{
	struct mthca_eq *eq = &hca->eqs.eq[0];

	snprintf(eq->irq_name, sizeof(eq->irq_name), KBUILD_MODNAME "@pci:%s",
		 pci_name(hca->bus.pdev));
	return request_irq(eq->irq, intx_interrupt, IRQF_SHARED, eq->irq_name, eq);
}

static unsigned int nr_handlers(const struct mthca_hca *hca)
{
	return hca->bus.pdev->msix_enabled ? MTHCA_BASIC_EQS - 1 + hca->eqs.vectors : 1;
}

static void release_queues(struct mthca_hca *hca, unsigned int handlers)
{
	mthca_eqs_pause(&hca->eqs);
	while (handlers--)
		free_irq(hca->eqs.eq[handlers].irq, &hca->eqs.eq[handlers]);
	mthca_eq_destroy_all(&hca->eqs);
	pci_free_irq_vectors(hca->bus.pdev);
}

/* The stock driver never uses the first queue that the firmware leaves. */
static unsigned int first_eqn(const struct mthca_hca *hca)
{
	return hca->caps.reserved.eq + 1;
}

static unsigned int wanted_messages(const struct mthca_hca *hca)
{
	unsigned int room = MTHCA_MAX_EQS - first_eqn(hca) - (MTHCA_BASIC_EQS - 1);
	unsigned int vectors = min_not_zero(mthca_params.comp_vectors, num_online_cpus());

	return MTHCA_BASIC_EQS - 1 + min(vectors, hca->chip->memfree ? room / 2 : room);
}

/* Add a queue that raises MSI-X message @message, if that is in use. */
static int add_queue(struct mthca_hca *hca, enum mthca_eq_role role, unsigned int message)
{
	struct pci_dev *pdev = hca->bus.pdev;
	struct mthca_eqs *eqs = &hca->eqs;
	struct mthca_eq *eq = &eqs->eq[eqs->count];
	bool msix = pdev->msix_enabled;
	int err;

	err = mthca_eq_create(eqs, role, first_eqn(hca) + eqs->count, queue_capacity(hca, role),
			      msix ? MTHCA_EQ_MESSAGE_INTERRUPT + message : hca->board.intx_pin);
	eq->irq = pci_irq_vector(pdev, msix ? message : 0);
	eq->message = message;
	return err;
}

static int add_queues(struct mthca_hca *hca, unsigned long messages)
{
	struct mthca_eqs *eqs = &hca->eqs;
	unsigned int i, message, count;
	int err;

	for_each_set_bit(message, &messages, MTHCA_MAX_EQS) {
		err = add_queue(hca, eqs->count < MTHCA_BASIC_EQS ? eqs->count :
								    MTHCA_EQ_COMPLETION, message);
		if (err)
			return err;
	}

	count = eqs->count;
	eqs->vectors = count - (MTHCA_BASIC_EQS - 1);
	for (i = 0; hca->chip->memfree && i < count; i++) {
		if (eqs->eq[i].role != MTHCA_EQ_COMPLETION)
			continue;

		eqs->eq[i].for_processes = &eqs->eq[eqs->count];
		err = add_queue(hca, MTHCA_EQ_PROCESSES, eqs->eq[i].message);
		if (err)
			return err;
		eqs->eq[i].served |= eqs->eq[i].for_processes->served;
	}
	return 0;
}

/* @silent is the mask of MSI-X messages to do without. */
static int create_queues(struct mthca_hca *hca, bool msix, unsigned long silent)
{
	struct pci_dev *pdev = hca->bus.pdev;
	unsigned int handlers = 0;
	unsigned long messages;
	int count, err;

	if (msix)
		count = pci_alloc_irq_vectors(pdev, MTHCA_BASIC_EQS, wanted_messages(hca),
					      PCI_IRQ_MSIX);
	else if (hca->board.intx_pin < INTX_PINS)
		count = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_INTX);
	else
		count = -ENXIO;
	if (count < 0)
		return -ENXIO;

	messages = GENMASK(max_t(int, count, MTHCA_BASIC_EQS) - 1, 0) & ~silent;
	err = hweight_long(messages) < MTHCA_BASIC_EQS ? -ENXIO : add_queues(hca, messages);
	if (!err)
		mthca_affinity_choose_cpus(&hca->eqs);
	while (!err && handlers < nr_handlers(hca)) {
		err = msix ? request_message(hca, handlers) : request_line(hca);
		handlers += !err;
	}

	if (err)
		release_queues(hca, handlers);
	return err;
}

static u64 async_events(const struct mthca_hca *hca)
{
	return ASYNC_EVENTS | (hca->caps.features & MTHCA_FEATURE_SRQ ? SRQ_EVENTS : 0);
}

static int reply_on(struct mthca_hca *hca, struct mthca_eq *eq,
		    void (*fetch)(struct mthca_cmdq *cmdq))
{
	int err = mthca_fw_map_eq(mthca_cmdq(hca), eq->eqn, BIT(MTHCA_EVENT_COMMAND));

	WRITE_ONCE(hca->eqs.replies, eq);
	if (!err)
		mthca_cmdq_use_events(mthca_cmdq(hca), fetch);
	return err;
}

static void return_to_polling(struct mthca_hca *hca)
{
	mthca_cmdq_use_events(mthca_cmdq(hca), NULL);
	mthca_fw_unmap_eq(mthca_cmdq(hca), hca->eqs.replies->eqn, BIT(MTHCA_EVENT_COMMAND));
}

/* Have a NOP answered on @eq.  Returns -ENXIO if no interrupt tells of that. */
static int test_interrupt(struct mthca_hca *hca, struct mthca_eq *eq)
{
	bool arrived;
	int err;

	err = reply_on(hca, eq, fetch_test_reply);
	if (err)
		return err;

	err = mthca_fw_test_interrupt(mthca_cmdq(hca));
	if (!err && read_poll_timeout(READ_ONCE, arrived, arrived, USEC_PER_MSEC,
				      INTERRUPT_WAIT_US, false, eq->interrupted))
		err = -ENXIO;
	return_to_polling(hca);
	return err;
}

static void enable_handlers(struct mthca_hca *hca)
{
	mthca_eqs_run(&hca->eqs);
	pci_intx(hca->bus.pdev, !hca->bus.pdev->msix_enabled);
}

/*
 * No proven driver uses more than three messages, so each is tried.  Returns
 * -EAGAIN if any was added to @silent.
 */
static int test_interrupts(struct mthca_hca *hca, unsigned long *silent)
{
	unsigned long before = *silent;
	unsigned int i;
	int err;

	for (i = 0; i < nr_handlers(hca); i++) {
		err = test_interrupt(hca, &hca->eqs.eq[i]);
		if (err == -ENXIO)
			__set_bit(hca->eqs.eq[i].message, silent);
		else if (err)
			return err;
	}
	return *silent == before ? 0 : -EAGAIN;
}

static int route_events(struct mthca_hca *hca)
{
	return mthca_fw_map_eq(mthca_cmdq(hca), hca->eqs.eq[MTHCA_EQ_ASYNC].eqn,
			       async_events(hca)) ?:
	       reply_on(hca, &hca->eqs.eq[MTHCA_EQ_COMMAND], fetch_replies);
}

static void disconnect_interrupts(struct mthca_hca *hca)
{
	return_to_polling(hca);
	mthca_fw_unmap_eq(mthca_cmdq(hca), hca->eqs.eq[MTHCA_EQ_ASYNC].eqn, async_events(hca));
	release_queues(hca, nr_handlers(hca));
}

/* Returns -ENXIO if this kind of interrupt is missing, or too few of them arrive. */
static int connect_interrupts(struct mthca_hca *hca, bool msix)
{
	unsigned long silent = 0;
	int err;

	do {
		err = create_queues(hca, msix, silent);
		if (err)
			return err;

		enable_handlers(hca);
		err = test_interrupts(hca, &silent);
		if (err)
			release_queues(hca, nr_handlers(hca));
	} while (err == -EAGAIN);
	if (err)
		return err;

	if (silent)
		dev_warn(hca->log->dev, "MSI-X messages %*pbl do not arrive; using the others\n",
			 MTHCA_MAX_EQS, &silent);
	err = route_events(hca);
	if (err)
		disconnect_interrupts(hca);
	return err;
}

/* The caller has set hca->eqs.check_health. */
int mthca_interrupts_start(struct mthca_hca *hca)
{
	u32 cqs = hca->tables[MTHCA_TABLE_CQ].at.entries;
	struct mthca_eqs *eqs = &hca->eqs;
	int err = -ENXIO;

	eqs->bus = &hca->bus;
	eqs->uar = &hca->uar;
	eqs->fw = &hca->fw;
	eqs->regions = &hca->regions;
	eqs->workqueue = hca->workqueue;
	eqs->memfree = hca->chip->memfree;
	eqs->intx_pin = hca->board.intx_pin;
	eqs->hook_mask = cqs - 1;
	eqs->hooks = kvcalloc(cqs, sizeof(*eqs->hooks), GFP_KERNEL);
	if (!eqs->hooks)
		return -ENOMEM;

	if (mthca_params.msi_x) {
		err = connect_interrupts(hca, true);
		if (err == -ENXIO)
			dev_warn(hca->log->dev, "MSI-X does not work; trying INTx\n");
	}
	if (err == -ENXIO)
		err = connect_interrupts(hca, false);
	if (err == -ENXIO)
		dev_err(hca->log->dev, "no interrupt arrives; check the platform's routing\n");
	if (err)
		kvfree(eqs->hooks);
	else
		mthca_affinity_start(eqs);
	return err;
}

/* The interrupts stay, and with them their numbers and their CPUs. */
void mthca_interrupts_pause(struct mthca_hca *hca)
{
	pci_intx(hca->bus.pdev, false);
	mthca_eqs_pause(&hca->eqs);
}

int mthca_interrupts_resume(struct mthca_hca *hca)
{
	int err;

	/* Proven drivers turn MSI-X on only now, when the firmware runs. */
	pci_restore_msi_state(hca->bus.pdev);
	err = mthca_eqs_resume(&hca->eqs);
	if (err)
		return err;

	enable_handlers(hca);
	return test_interrupt(hca, &hca->eqs.eq[MTHCA_EQ_COMMAND]) ?: route_events(hca);
}

void mthca_interrupts_stop(struct mthca_hca *hca)
{
	mthca_affinity_stop(&hca->eqs);
	disconnect_interrupts(hca);
	kvfree(hca->eqs.hooks);
}
