/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Firmware behind a command queue, and the log that the queue reports to. */
#ifndef MTHCA_KUNIT_FAKE_FIRMWARE_H
#define MTHCA_KUNIT_FAKE_FIRMWARE_H

#include <linux/kmsg_dump.h>

#include "compat.h"
#include "fake_buf.h"
#include "fw/cmd.h"

#define FAKE_BOX_SIZE	256
#define FAKE_HISTORY	64
#define FAKE_PATIENCE	(120 * HZ)

enum fake_manner {
	FAKE_PROMPT,	/* it answers by itself */
	FAKE_HOLDING,	/* the test answers; a polled command never ends */
	FAKE_SILENT,	/* it answers, but the interrupt is lost */
	FAKE_STUCK,	/* the command register stays busy */
	FAKE_GONE,	/* every read gives all ones */
};

struct fake_command {
	u32 dwords[7];
	bool by_doorbell;
	bool answered;
};

/**
 * struct fake_firmware - a card, as far as commands go
 * @cmdq: the code under test
 * @log: its counters
 * @timeout_ms: its timeout
 * @test: the running test
 * @manner: how the firmware behaves
 * @has_doorbells: it takes commands by doorbell
 * @status: its answer to every command
 * @box: its output.  A command with both mailboxes gets its input, inverted.
 * @received: how many commands it has been given
 * @history: the last of those
 * @arrival: woken for each
 * @control: the command register's last dword
 * @result: its immediate output
 * @busy_reads: how many more reads find it busy
 * @dma_stops: how often it was stopped
 * @reader: its place in the kernel's log
 * @messages: how many of the lines before that are about it
 * @message: the last of them
 */
struct fake_firmware {
	struct mthca_cmdq cmdq;
	struct mthca_log log;
	u32 timeout_ms;
	struct kunit *test;

	enum fake_manner manner;
	bool has_doorbells;
	u8 status;
	u8 box[FAKE_BOX_SIZE];

	u32 received;
	struct fake_command history[FAKE_HISTORY];
	wait_queue_head_t arrival;
	u32 control;
	u64 result;
	u32 busy_reads;
	u32 dma_stops;

	struct kmsg_dump_iter reader;
	u32 messages;
	char message[200];
};

void mthca_fake_log_init(struct kunit *test, struct mthca_log *log);
struct fake_firmware *mthca_fake_firmware(struct kunit *test);
void mthca_fake_use_events(struct fake_firmware *fw, unsigned int slots);
void mthca_fake_await(struct fake_firmware *fw, u32 commands);
void mthca_fake_answer(struct fake_firmware *fw, u32 number);
u32 mthca_fake_messages(struct fake_firmware *fw);
void mthca_fake_expect_message(struct fake_firmware *fw, const char *part);

static inline struct fake_command *fake_command(struct fake_firmware *fw, u32 number)
{
	return &fw->history[number % FAKE_HISTORY];
}

static inline u32 fake_opcode(struct fake_firmware *fw, u32 number)
{
	return fake_command(fw, number)->dwords[6] & 0xfff;
}

static inline u16 fake_token(struct fake_firmware *fw, u32 number)
{
	return fake_command(fw, number)->dwords[5] >> 16;
}

/* The immediate output of a command. */
static inline u64 fake_result(u32 subject)
{
	return (u64)~subject << 32 | subject;
}

static inline s64 fake_counter(struct fake_firmware *fw, enum mthca_counter which)
{
	return atomic64_read(&fw->log.counters[which]);
}

static inline enum hrtimer_restart fake_expiry(struct hrtimer *timer)
{
	return HRTIMER_NORESTART;
}

/* Nothing happens when @timer, which is not running, runs out. */
static inline void fake_silence_timer(struct hrtimer *timer)
{
	hrtimer_setup(timer, fake_expiry, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}

#endif
