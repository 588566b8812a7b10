"""The cluster's GPU hosts: pinning a worker to one of their cards, and noticing a silent host."""

import asyncio
import os
import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from farm.base.errors import FeedauditError

_FREED_S = 60
_ANSWER_S = 0.5
# Every HTTP/2 server answers this, without a token.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


@dataclass(eq=False)
class GpuHost:
    """One start of a Ray node that has cards. A host that comes back is a new one."""

    node_id: str
    address: str
    port: int
    cards: int
    cores: int
    silent: bool = False

    def pinning(self, shares: int) -> dict[str, Any]:
        """Actor options for one of the `shares` workers that each card has.

        The share only tells other runs that the cards are taken. `use_card` chooses the card.
        """
        strategy = NodeAffinitySchedulingStrategy(self.node_id, soft=False)
        return {"num_gpus": 10_000 // shares / 10_000, "scheduling_strategy": strategy}

    async def answers(self) -> bool:
        """Ray takes half a minute to give up a lost host. Asking its node takes a moment."""
        try:
            async with asyncio.timeout(_ANSWER_S):
                reader, writer = await asyncio.open_connection(self.address, self.port)
                with closing(writer):
                    writer.write(_GREETING)
                    self.silent = not await reader.read(1)
        except OSError:
            self.silent = True
        return not self.silent

    async def is_lost(self) -> bool:
        """A node that is started again answers at the old one's port, and Ray lists both for a
        while. Until then, a worker's death there says nothing of the model or the item."""
        alive = await asyncio.to_thread(gpu_hosts)
        here = [host.node_id for host in alive if host.address == self.address]
        return here != [self.node_id] or not await self.answers()


def gpu_hosts() -> list[GpuHost]:
    """Those that Ray takes to be alive."""
    return [
        GpuHost(
            node["NodeID"],
            node["NodeManagerAddress"],
            node["NodeManagerPort"],
            cards=int(node["Resources"]["GPU"]),
            cores=int(node["Resources"].get("CPU", 1)),
        )
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU")
    ]


def use_card(number: int) -> None:
    """Hide all but one of the cards that this host offers. Call it before torch is imported."""
    offered = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = offered.split(",")[number] if offered else str(number)


def wait_for_free_gpus() -> None:
    """A dead driver's workers soon let go. Behind a live one's, ours would wait in silence."""
    deadline = time.monotonic() + _FREED_S
    while ray.available_resources().get("GPU", 0) < ray.cluster_resources().get("GPU", 0):
        if time.monotonic() > deadline:
            raise FeedauditError(
                "Another run is using the cluster's GPUs, and a run takes them all. Wait for it, "
                "or stop it. `feedaudit cluster status` names it."
            )
        time.sleep(0.5)
