/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Mellanox InfiniHost: when the cards do what they were asked to
 *
 * Never inside the register write that asks.  Waking QEMU's main thread costs
 * ten times what a message does, so most work is done by the CPU that asked,
 * once it has run a few more instructions.  Some is left to the main thread,
 * which comes late and runs beside the CPUs: a driver must cope with both.
 */

#include "qemu/osdep.h"
#include "hw/core/cpu.h"
#include "qemu/main-loop.h"
#include "qp.h"

/* Primes, so that no loop in a driver always meets the same case */
#define LATE_COMMAND_EVERY  7
#define LATE_QUEUE_EVERY    61

/* A request, its answer and what that releases take a round each. */
#define ROUNDS              4

static QTAILQ_HEAD(, IhCard) busy_cards = QTAILQ_HEAD_INITIALIZER(busy_cards);
static QEMUBH *main_thread;
static bool working;

static void work(void *unused)
{
    working = true;
    for (int round = 0; round < ROUNDS && !QTAILQ_EMPTY(&busy_cards); round++) {
        IhCard *s = QTAILQ_FIRST(&busy_cards);

        ih_work_cancel(s);
        ih_qps_run(s);
        ih_commands_run(s);
    }
    working = false;
    if (!QTAILQ_EMPTY(&busy_cards)) {
        qemu_bh_schedule(main_thread);
    }
}

static void work_on_cpu(CPUState *cpu, run_on_cpu_data unused)
{
    work(NULL);
}

static void schedule(IhCard *s, unsigned *requests, unsigned late_every)
{
    if (!QTAILQ_IN_USE(s, busy_link)) {
        QTAILQ_INSERT_TAIL(&busy_cards, s, busy_link);
    }
    if (working) {
        return;
    }
    main_thread = main_thread ?: qemu_bh_new(work, NULL);
    if (current_cpu && ++*requests % late_every) {
        async_run_on_cpu(current_cpu, work_on_cpu, RUN_ON_CPU_NULL);
    } else {
        qemu_bh_schedule(main_thread);
    }
}

void ih_work_commands(IhCard *s)
{
    schedule(s, &s->command_requests, LATE_COMMAND_EVERY);
}

void ih_work_queues(IhCard *s)
{
    schedule(s, &s->queue_requests, LATE_QUEUE_EVERY);
}

void ih_work_cancel(IhCard *s)
{
    if (QTAILQ_IN_USE(s, busy_link)) {
        QTAILQ_REMOVE(&busy_cards, s, busy_link);
    }
}
