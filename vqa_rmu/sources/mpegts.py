"""Finds where an MPEG transport stream replaces its video stream (ISO/IEC 13818-1, 2.4.4)."""

import re
import zlib
from collections.abc import Iterator

import numpy as np

from vqa_rmu.types import IntArray, Plane

PACKET_BYTES = 188
SYNC_BYTE = 0x47
PACKET_STRIDES = {188: 0, 192: 4, 204: 0}
"""Each packet size, and the offset of the sync byte in it: plain, M2TS, and with parity."""
SYNC_WINDOW_BYTES = 3 * max(PACKET_STRIDES)
PAT_PID, PAT_TABLE, PMT_TABLE = 0, 0, 2
VIDEO_STREAM_TYPES = frozenset((0x01, 0x02, 0x10, 0x1B, 0x21, 0x24, 0x33, 0x42, 0xD1, 0xD2, 0xEA))
_SYNC_RUN = re.compile(
    rb"\x47(?!..[\x00-\x0f\x40-\x4f\x80-\x8f\xc0-\xcf])(?:%b)"
    % b"|".join(rb"(.{%d}\x47){2}" % (stride - 1) for stride in PACKET_STRIDES),
    re.DOTALL,
)
"""The lookahead rejects the reserved `adaptation_field_control` of 0, and so a run of 0x47."""
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
VideoStreams = frozenset[tuple[int, int]]
"""(PID, stream type) pairs."""


def find_sync(data: bytes, start: int = 0) -> tuple[int, int] | None:
    """Return the offset of the first of three evenly spaced sync bytes, and their stride."""
    match = _SYNC_RUN.search(data, start)
    return match and (match.start(), len(match[0]) // 2)


class TransportStreamScanner:
    """A `sections.Scanner` that ends a section where a PMT replaces a video PID or codec."""

    window_bytes = 1 << 20

    def __init__(self) -> None:
        self._stride = 0
        """0 while synchronization is lost."""
        self._is_table_pid = np.zeros(1 << 13, bool)
        self._is_table_pid[PAT_PID] = True
        self._partial_tables: dict[int, bytes] = {}
        self._latest_tables: dict[int, bytes] = {}
        self._programs: dict[int, VideoStreams] = {}
        self._known_streams: VideoStreams = frozenset()

    def scan_bytes(self, data: bytes) -> tuple[int, bool]:
        offset = 0
        while True:
            if not self._stride:
                if not (sync := find_sync(data, offset)):
                    return max(offset, len(data) - SYNC_WINDOW_BYTES), False
                self._stride = sync[1]
                offset = sync[0] - PACKET_STRIDES[self._stride]
                offset += self._stride * (offset < 0)
            stride, count = self._stride, (len(data) - offset) // self._stride
            rows = np.frombuffer(data, np.uint8, count * stride, offset).reshape(count, stride)
            packets = rows[:, PACKET_STRIDES[stride] :][:, :PACKET_BYTES]
            synced_count = int(np.append(packets[:, 0] != SYNC_BYTE, True).argmax())
            packets = packets[:synced_count]
            pids = (packets[:, 1].astype(np.intp) & 0x1F) << 8 | packets[:, 2]
            change = self._find_change(packets, pids)
            if change is None and synced_count < count:
                self._stride, offset = 0, offset + synced_count * stride + PACKET_STRIDES[stride]
                continue
            # A PAT stays with the packet after it, which may be the PMT of a new section.
            end = count if change is None else change
            end -= bool(end and pids[end - 1] == PAT_PID)
            return offset + end * stride, change is not None

    def is_truncated(self, remainder_bytes: int) -> bool:
        return bool(self._stride and remainder_bytes % self._stride)

    def _find_change(self, packets: Plane, pids: IntArray) -> int | None:
        """Return the index of the packet that begins the first table with a new video stream."""
        start, table_starts = 0, dict[int, int]()
        while start < len(pids):
            indexes, start = start + np.flatnonzero(self._is_table_pid[pids[start:]]), len(pids)
            for index in indexes.tolist():
                pid, packet = int(pids[index]), packets[index].tobytes()
                if packet[1] & 0x40:
                    table_starts[pid] = index
                table = self._assemble_table(pid, packet)
                if table and table[0] == PMT_TABLE and self._update_program(table):
                    return table_starts.get(pid, index)
                if table and table[0] == PAT_TABLE and pid == PAT_PID:
                    self._update_program_list(table)
                    start = index + 1  # Select the table packets again, by the new PIDs.
                    break
        return None

    def _assemble_table(self, pid: int, packet: bytes) -> bytes:
        """Return the table that `packet` completes, if it is valid, current and not a repeat."""
        payload = packet[5 + packet[4] :] if packet[3] & 0x20 else packet[4:]
        if not (payload and packet[3] & 0x10):
            return b""
        partial_table = self._partial_tables.pop(pid, b"")
        table = (
            payload[1 + payload[0] :]
            if packet[1] & 0x40
            else partial_table and partial_table + payload
        )
        size = 3 + (int.from_bytes(table[1:3]) & 0xFFF)
        if len(table) < size:
            self._partial_tables[pid] = table
            return b""
        table = table[:size]
        if table == self._latest_tables.get(pid) or size < 12 or _compute_crc(table):
            return b""
        self._latest_tables[pid] = table
        return table if table[5] & 1 else b""

    def _update_program_list(self, pat: bytes) -> None:
        entries = (pat[offset : offset + 4] for offset in range(8, len(pat) - 7, 4))
        pmt_pids = {
            int.from_bytes(entry[:2]): int.from_bytes(entry[2:]) & 0x1FFF for entry in entries
        }
        self._is_table_pid[list(pmt_pids.values())] = True
        self._programs = {
            number: streams for number, streams in self._programs.items() if number in pmt_pids
        }
        self._latest_tables = {PAT_PID: pat}

    def _update_program(self, pmt: bytes) -> bool:
        """Record the streams in `pmt`, and return whether one video stream replaced another."""
        self._programs[int.from_bytes(pmt[3:5])] = frozenset(_iter_video_streams(pmt))
        listed, known = frozenset().union(*self._programs.values()), self._known_streams
        self._known_streams |= listed
        return bool(listed - known and known - listed)


def _iter_video_streams(pmt: bytes) -> Iterator[tuple[int, int]]:
    offset = 12 + (int.from_bytes(pmt[10:12]) & 0xFFF)
    while offset + 5 <= len(pmt) - 4:
        if pmt[offset] in VIDEO_STREAM_TYPES:
            yield int.from_bytes(pmt[offset + 1 : offset + 3]) & 0x1FFF, pmt[offset]
        offset += 5 + (int.from_bytes(pmt[offset + 3 : offset + 5]) & 0xFFF)


def _compute_crc(data: bytes) -> int:
    """Return the CRC-32/MPEG-2, which is 0 over a table that ends in its own correct CRC.

    >>> hex(_compute_crc(b"123456789"))
    '0x376e6e7'
    """
    reflected = zlib.crc32(data.translate(_REVERSED_BITS)) ^ 0xFFFFFFFF
    return int(f"{reflected:032b}"[::-1], 2)
