// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Spreading the completion vectors over the CPUs that the administrator has left for
 * interrupts.  When a CPU goes offline, as all but one do in a suspend, the kernel moves
 * its interrupts to any other, and does not move them back.
 */

#include <linux/cpuhotplug.h>
#include <linux/irq.h>
#include <linux/sched/isolation.h>

#include "eq.h"

static enum cpuhp_state hotplug_state;

static struct mthca_eqs *eqs_of(struct hlist_node *node)
{
	return container_of(node, struct mthca_eqs, hotplug);
}

/* The CPU still has its interrupts, whether the driver or an administrator chose them. */
static int cpu_leaves(unsigned int cpu, struct hlist_node *node)
{
	struct mthca_eqs *eqs = eqs_of(node);
	unsigned int vector;

	for (vector = 0; vector < eqs->vectors; vector++) {
		struct mthca_eq *eq = mthca_eq_of_vector(eqs, vector);

		if (!cpumask_equal(irq_get_affinity_mask(eq->irq), cpumask_of(cpu)))
			continue;
		if (eq->lost_cpu < 0)
			eq->lost_cpu = cpu;
		irq_set_affinity(eq->irq, &eqs->cpus);
	}
	return 0;
}

/* A vector that has had to make do with an isolated CPU leaves it for the first that will do. */
static int cpu_returns(unsigned int cpu, struct hlist_node *node)
{
	struct mthca_eqs *eqs = eqs_of(node);
	unsigned int vector;

	for (vector = 0; vector < eqs->vectors; vector++) {
		struct mthca_eq *eq = mthca_eq_of_vector(eqs, vector);

		if (eq->lost_cpu == cpu) {
			irq_set_affinity(eq->irq, cpumask_of(cpu));
			eq->lost_cpu = -1;
		} else if (eq->lost_cpu >= 0 && cpumask_test_cpu(cpu, &eqs->cpus)) {
			irq_set_affinity(eq->irq, &eqs->cpus);
		}
	}
	return 0;
}

/* Each rule counts only if it leaves a CPU that is online. */
static void keep_to(struct cpumask *cpus, const struct cpumask *rule)
{
	unsigned int cpu;

	for_each_cpu_and(cpu, cpus, rule) {
		if (cpu_online(cpu)) {
			cpumask_and(cpus, cpus, rule);
			return;
		}
	}
}

/*
 * Modules cannot see what irqaffinity= has set, but it is the affinity of an interrupt
 * until that is requested.  So this must come before.
 */
void mthca_affinity_choose_cpus(struct mthca_eqs *eqs)
{
	const struct cpumask *usual = irq_get_affinity_mask(eqs->eq[0].irq);

	cpumask_copy(&eqs->cpus, cpu_possible_mask);
	keep_to(&eqs->cpus, usual ?: cpu_possible_mask);

	rcu_read_lock();
	keep_to(&eqs->cpus, housekeeping_cpumask(HK_TYPE_MANAGED_IRQ));
	keep_to(&eqs->cpus, housekeeping_cpumask(HK_TYPE_DOMAIN));
	keep_to(&eqs->cpus, housekeeping_cpumask(HK_TYPE_TICK));
	rcu_read_unlock();
}

/* The next of the chosen CPUs from @rank on, nearest to the card first, and round again. */
static const struct cpumask *next_cpu(struct mthca_eqs *eqs, unsigned int *rank)
{
	int node = dev_to_node(&eqs->bus->pdev->dev);
	unsigned int cpu, tries;

	for (tries = num_online_cpus(); tries; tries--) {
		cpu = cpumask_local_spread((*rank)++, node);
		if (cpumask_test_cpu(cpu, &eqs->cpus))
			return cpumask_of(cpu);
	}
	return &eqs->cpus;
}

void mthca_affinity_start(struct mthca_eqs *eqs)
{
	unsigned int vector, rank = 0;

	if (eqs->vectors == 1)
		return;

	for (vector = 0; vector < eqs->vectors; vector++) {
		struct mthca_eq *eq = mthca_eq_of_vector(eqs, vector);

		eq->lost_cpu = -1;
		irq_set_affinity(eq->irq, next_cpu(eqs, &rank));
	}
	cpuhp_state_add_instance_nocalls(hotplug_state, &eqs->hotplug);
}

void mthca_affinity_stop(struct mthca_eqs *eqs)
{
	if (eqs->vectors > 1)
		cpuhp_state_remove_instance_nocalls(hotplug_state, &eqs->hotplug);
}

int mthca_affinity_register(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "infiniband/mthca:online",
					    cpu_returns, cpu_leaves);

	if (state < 0)
		return state;

	hotplug_state = state;
	return 0;
}

void mthca_affinity_unregister(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
