"""Has a fresh EBS volume fetch what the checks will load. A slow first read would otherwise pass for a hang."""

from cibake.gate.guest import Guest
from cibake.guest.probes.disk import list_pieces, read_pieces
from cibake.plan.payloads import installed_roots
from cibake.plan.plan import Plan

# One call's deadline then asks for 0.3 MB/s, and a file each second.
_BYTES_PER_CALL = 256 << 20
_PIECES_PER_CALL = 900


def warm_up(guest: Guest, plan: Plan) -> int:
    """The number of bytes read."""
    roots = installed_roots(plan)
    if studio := plan.visual_studio:
        roots.append(plan.join(studio.prefix, "VC/Tools/MSVC"))
    batch: list[tuple[str, int, int]] = []
    read = size = 0
    for piece in (piece for root in dict.fromkeys(roots) for piece in guest.run(list_pieces, root)):
        batch.append(piece)
        size += piece[2]
        if size >= _BYTES_PER_CALL or len(batch) >= _PIECES_PER_CALL:
            read += guest.run(read_pieces, batch)
            batch, size = [], 0
    return read + (guest.run(read_pieces, batch) if batch else 0)
