# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Which kernel consumers a card admits."""

import errno

from lab import Hca, kernel

from .verbs import Context, Object, Qp, Refused, Type


def pd_owners(kernel_name: str) -> set[str]:
    """The modules of one of Debian's kernels that allocate a PD."""
    folder = kernel.get(kernel_name).modules
    paths = [folder / line.partition(":")[0] for line
             in (folder / "modules.dep").read_text().splitlines()
             if "/ib_core." in line and "/infiniband/hw/" not in line]
    owners = {path.stem.replace("-", "_") for path in paths
              if b"__ib_alloc_pd" in path.read_bytes()}
    assert "ib_srp" in owners
    return owners


def admits(card: Context, module: str, server: int) -> bool:
    """Debian builds neither RTRS nor SMB Direct, so a PD takes their names."""
    card.verbs.guest.run(
        f"printf {module} >/sys/module/verbs_kernel/parameters/alias")
    cq, pd = card.cq(), Object(card, "pd", alias=1)
    try:
        Qp(card, Type.RC, cq, cq, None, pd=pd.handle, max_send_wr=4,
           max_send_sge=1, max_rdma_ctxs=server).destroy()
    except Refused as refusal:
        assert refusal.errno == errno.EOPNOTSUPP
        return False
    finally:
        pd.destroy()
    return True


def verdict(hca: Hca) -> str:
    """How the card has done in its check of fast registration."""
    return hca.guest.read(f"{hca.sysfs}/infiniband/*/fast_reg")


def refused(hca: Hca) -> list[str]:
    return hca.guest.read(f"{hca.sysfs}/infiniband/*/refused").splitlines()


def set_fast_reg(hca: Hca, value: object) -> None:
    hca.guest.run(f"devlink dev param set pci/{hca.pci} name fast_reg "
                  f"value {value} cmode runtime")
