# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""How many small RC messages the model carries per second of the host's time.

This says how much a stress test gets done, and nothing about a real card.
"""

import statistics
import sys
import time

from lab import Lab, cli, pair
from lab.servers import serve

_SAMPLES = 5
_WANTED = 100_000


def _rate(card: str) -> float:
    with Lab(pair(card, driver="stock")) as lab:
        client, server = lab.ports
        # With writes the server sleeps, which leaves a core to the model.
        tool = "exec ib_write_bw -F -s 8 -n 100000000 -l 32 -Q 32 -N"
        _, number = serve(server, f"{tool} -d {server.hca.name} -p $PORT")
        client.start(f"{tool} -d {client.hca.name} -p {number} {server.ip}")

        def sample() -> tuple[float, int]:
            count = server.hca.get("stats")["messages-received"]
            return time.monotonic(), count

        deadline = time.monotonic() + 120
        while sample()[1] < 10_000:
            if time.monotonic() > deadline:
                raise client.guest.failure("ib_write_bw carries nothing")
            time.sleep(0.1)
        rates = []
        for _ in range(_SAMPLES):
            start, before = sample()
            time.sleep(1)
            end, after = sample()
            rates.append((after - before) / (end - start))
        return statistics.median(rates)


def main() -> int:
    print(f"8-byte RC writes under the stock driver; the aim is {_WANTED:,}")
    for card in ("arbel", "tavor"):
        print(f"  {card:6} {_rate(card):9,.0f} messages/s", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(cli.guarded(main))
