"""The matrix kernel's inner loops for processors other than this one, whose own are tested through the backend."""

import ctypes

import llvmlite.binding as llvm
import numpy as np
import pytest
import torch
from llvmlite import ir

from nano_tts.runtime.cpu.kernels.tile import STEP_BYTES, every_tile
from nano_tts.runtime.cpu.machine_code import Processor
from nano_tts.runtime.cpu.packing import STORAGES, panels

HOST = Processor.host()
DEPTH = 7  # A whole round of the unrolled loop, and some steps over.
PROCESSORS = {"ARM's arithmetic": Processor("other", "", "")} | {
    name: Processor(HOST.triple, "", features)
    for name, features in (("SSE", ""), ("AVX", "+avx"), ("AVX2", "+avx,+avx2"))
    if HOST.has("avx2")
}


@pytest.mark.parametrize("processor", PROCESSORS.values(), ids=PROCESSORS)
def test_the_narrowest_and_the_tallest_tiles_multiply(processor):
    module, generator = ir.Module(), torch.Generator().manual_seed(0)
    tiles = every_tile(processor)
    names = {tile: tile.define(module).name for tile in tiles if tile.rows in (1, tiles[-1].rows)}
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), HOST.target_machine())
    engine.finalize_object()
    for tile, name in names.items():
        [dtype] = [dtype for dtype, storage in STORAGES.items() if storage == tile.storage]
        inputs = DEPTH * (2 if tile.is_whole else 1)
        x, weight = (torch.randint(-128, 128, (n, inputs), generator=generator) for n in (tile.rows, 16 * tile.panels))
        rows, packed = x.to(torch.int16 if tile.is_whole else torch.float32), panels(weight.to(dtype)).contiguous()
        out = torch.ones(tile.rows, len(weight))
        multiply = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 10)(engine.get_function_address(name))
        matrix = packed.data_ptr(), DEPTH * STEP_BYTES[tile.storage], DEPTH
        multiply(rows.data_ptr(), 4 * DEPTH, *matrix, out.data_ptr(), 4 * len(weight), 1, 0, 0)
        np.testing.assert_array_equal(out, 1 + x @ weight.T, name)
