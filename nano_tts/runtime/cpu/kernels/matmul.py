"""The one matrix product behind every linear map and both halves of attention.

A matrix is stored as panels of 16 outputs, so that a product reads it straight through. A step of a panel is one
input's floats, or two inputs' integers, and meets four bytes of each row. Each output is one chain of multiply-adds
in the order of the steps, however many rows are multiplied together. That is why a row's result is the same to the
bit alone or in any batch.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.kernels.simd import INT64, inlined, kernel
from nano_tts.runtime.cpu.kernels.tile import LINE_BYTES, STEP_BYTES, every_tile, most_panels, most_rows
from nano_tts.runtime.cpu.layout import LANES, PANELS
from nano_tts.runtime.cpu.machine_code import Processor

NEAR_BYTES = 1024

_PROCESSOR = Processor.host()
TILE_ROWS = np.array([most_rows(_PROCESSOR, storage) for storage in range(len(STEP_BYTES))])
TILE_PANELS = np.array([most_panels(_PROCESSOR, rows) for rows in range(1, TILE_ROWS.max() + 1)])


@intrinsic
def _tile(typing_context: Any, *arguments: Any) -> Any:
    """Call the tile for this storage, number of rows and number of panels."""

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        storage, rows, panels, rest = cgutils.unpack_tuple(builder, packed[0])
        rest = cgutils.unpack_tuple(builder, rest)
        done, shape = builder.append_basic_block(), builder.add(builder.mul(rows, INT64(PANELS)), panels)
        switch = builder.switch(builder.add(builder.mul(shape, INT64(len(STEP_BYTES))), storage), done)
        for tile in every_tile(_PROCESSOR):
            block = builder.append_basic_block()
            switch.add_case(INT64((tile.rows * PANELS + tile.panels) * len(STEP_BYTES) + tile.storage), block)
            builder.position_at_end(block)
            builder.call(tile.define(builder.module), rest)
            builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.void(types.StarArgTuple.from_types(arguments)), generate


@inlined
def step_bytes(storage: int) -> int:
    return 64 if storage in (layout.FLOAT32, layout.INT16) else 32


@kernel
def multiply(
    rows: int,
    x: int,
    x_stride: int,
    weights: int,
    storage: int,
    panel_bytes: int,
    depth: int,
    out: int,
    out_stride: int,
    adds: int,
    following: int,
) -> None:
    """Set `out` `[rows, 64]`, or add to it, `depth` steps of `x` times the four panels at `weights`.

    `following` is the weights that will be wanted next. The tiles that share a panel each fetch a part of the next
    one, so that memory is read all through the arithmetic and not only under the first tile.
    """
    # Tiles of even height: a last one of a single row would run at a fraction of the speed.
    tiles = (rows - 1) // TILE_ROWS[storage] + 1
    least, taller = rows // tiles, rows % tiles
    panels = TILE_PANELS[least + (taller > 0) - 1]
    share, pace = panel_bytes // tiles, (LINE_BYTES + tiles - 1) // tiles
    for group in range(PANELS // panels):
        panel = group * panels
        start = weights + panel * panel_bytes
        ahead = start + panels * panel_bytes if panel + panels < PANELS else following
        if tiles == 1 and panel_bytes > 4 * NEAR_BYTES:
            ahead = start + NEAR_BYTES
        source, target = x, out + 4 * panel * LANES
        for tile in range(tiles):
            height = least + (tile < taller)
            arguments = (source, 4 * x_stride, start, panel_bytes, depth, target, 4 * out_stride, adds, ahead, pace)
            _tile(storage, height, panels, arguments)
            source += 4 * height * x_stride
            target += 4 * height * out_stride
            ahead += share
