"""Run a command in a fresh network namespace in which traffic to 127.0.0.1 has a long round trip.

    python benchmarks/slow_link.py [--round-trip MS] COMMAND [ARGS]

Needs Linux, root, `ip` and /dev/net/tun, but not netem. Packets for 127.0.0.0/8 are routed into
a TUN device, and this process hands each back after half the round trip. The link loses nothing, has packets of up to
64 kB, and is as wide as this process is fast. ::1 is not delayed. The measured round trip goes to standard error.
"""

import argparse
import ctypes
import fcntl
import os
import queue
import socket
import statistics
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000  # linux/if_tun.h
CLONE_NEWNET = 0x40000000  # linux/sched.h
MTU = 65535
PINGS = 9


def ip(*commands: str) -> None:
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)


def enter_namespace() -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        reason = os.strerror(ctypes.get_errno())
        sys.exit(f"error: cannot make a network namespace ({reason}): run as root, or under `unshare --map-root-user`")


def divert_loopback() -> int:
    """Return the descriptor of the TUN device. It takes the name `lo`, for programs that count the bytes there."""
    ip("link set lo name direct", "link set direct up")
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"lo", IFF_TUN | IFF_NO_PI))
    for setting, value in {"route_localnet": "1", "accept_local": "1", "rp_filter": "0"}.items():
        for interface in ("all", "lo"):
            Path(f"/proc/sys/net/ipv4/conf/{interface}/{setting}").write_text(value)
    # What programs send goes to the device. What comes back from it is delivered by the usual local table.
    ip(
        f"link set lo mtu {MTU} txqueuelen 10000 up",
        "route add 127.0.0.0/8 dev lo src 127.0.0.1 table 100",
        "rule add preference 10 iif direct lookup 100",
        "rule add preference 20 lookup local",
        "rule delete preference 0",
    )
    return device


def reflect(device: int, delay: float) -> None:
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def collect() -> None:
        while packet := os.read(device, MTU):
            in_flight.put((time.monotonic() + delay, packet))

    def deliver() -> None:
        while True:
            due, packet = in_flight.get()
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            os.write(device, packet)

    for task in (collect, deliver):
        threading.Thread(target=task, daemon=True).start()


def measure_round_trip() -> float:
    with socket.create_server(("127.0.0.1", 0)) as server:
        near = socket.create_connection(server.getsockname(), timeout=10)
        with near, server.accept()[0] as far:
            seconds = []
            for _ in range(PINGS):
                start = time.perf_counter()
                near.sendall(b".")
                far.sendall(far.recv(1))
                near.recv(1)
                seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--round-trip", type=float, default=40.0, metavar="MS", help="default: 40")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("give the command to run")
    enter_namespace()
    reflect(divert_loopback(), options.round_trip / 2000)
    print(f"round_trip_ms={measure_round_trip() * 1000:.1f}", file=sys.stderr, flush=True)
    sys.exit(subprocess.run(options.command, check=False).returncode)


if __name__ == "__main__":
    main()
