"""What one run of a plan costs and reveals, found by rehearsing each operation on zeros."""

from collections.abc import Hashable

from mpc.graph.plan import Plan, Readings, Step
from mpc.protocols.rehearsal import Rehearsal, fresh_parties, rehearse
from mpc.session.agreement import describe
from mpc.session.session import Session
from mpc.tensor.operation import Spec, as_protocol


def explain(plan: Plan, session: Session, batch_size: int | None) -> str:
    readings, known = plan.read_dials(), dict[Hashable, Rehearsal]()
    ends, rows, total, reveals = [0] * len(plan.specs), [], 0, []
    for slot, step in plan.steps.items():
        operands = tuple(plan.specs[x] for x in step.operands)
        if (key := (step.operation, operands, describe(step.public))) not in known:
            known[key] = Rehearsal() if step.operation.local else _rehearsed(step, operands, readings, session)
        cost, start = known[key], max([ends[x] for x in step.operands], default=0)
        ends[slot], total = start + cost.rounds, total + sum(cost.bytes_sent)
        if cost.rounds:
            cells = step.operation.name, str(step.spec.shape), start + 1, cost.rounds, sum(cost.bytes_sent), step.line
            rows.append((start, "{:<22} {:<20} {:>10} {:>6} {:>14,}  {}".format(*cells)))
        if cost.opens:
            reveals.append(f"  {step.operation.name} at {step.line} opens an order that is uniformly random")
    return "\n".join(
        [
            f"{'operation':<22} {'shape':<20} {'from round':>10} {'rounds':>6} {'bytes':>14}  line",
            *[row for _, row in sorted(rows, key=lambda row: row[0])],
            f"Total{f' for a batch of {batch_size}' if batch_size else ''}: {max(ends, default=0)} rounds, "
            f"{total:,} bytes from all three parties.",
            "Reveals: no value. Fetches stay secret until the script reveals them.",
            "  The replica check of a share array that is fed says only whether it passes.",
            *reveals,
        ]
    )


def _rehearsed(step: Step, operands: tuple[Spec, ...], readings: Readings, session: Session) -> Rehearsal:
    public = step.arguments(readings) | {"fraction_bits": session.fraction_bits}
    record = rehearse(
        lambda party: as_protocol(step.operation.secure(party, *[spec.zeros() for spec in operands], **public)),
        fresh_parties(session.party.link),
    )
    record.results.clear()
    return record
