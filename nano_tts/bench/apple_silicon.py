"""An estimate for Apple silicon, from any machine: the matrix kernel's ARM code, as rated by `llvm-mca`."""

import re
import shutil
import subprocess
import sys

import llvmlite.binding as llvm
from llvmlite import ir

from nano_tts.bench.figure import Figure
from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.kernels.compiler import optimize
from nano_tts.runtime.cpu.kernels.tile import Tile, every_tile, most_rows
from nano_tts.runtime.cpu.machine_code import Processor

M1 = Processor("arm64-apple-darwin", "apple-m1", "")
_WEIGHTS = {layout.BFLOAT16: "bfloat16", layout.FLOAT32: "float32", layout.INT8: "int8", layout.INT16: "int16"}
_ITERATIONS = 200
_LOOP = re.compile(r"^(LBB\w+):\n((?:\t.*\n)*?)\tb\.\w+\t\1\n", re.MULTILINE)
_MULTIPLY_ADD = re.compile(r"^\t(?:fmla|smlal2?)\.", re.MULTILINE)
_VECTOR_WORK = re.compile(r"^\t(?!ld)\w+\.\d+[bhsd]\t", re.MULTILINE)


def estimates() -> list[Figure]:
    """The peak is the rate that `llvm-mca` gives a loop's multiply-adds with nothing else between them."""
    loops = {tile: inner_loop(tile) for tile in every_tile(M1)}
    spills = sum("[sp" in loop for loop in loops.values())
    figures = [Figure("inner loops that spill, on an M1", spills, "loops", f"of {len(loops)}")]
    if not shutil.which("llvm-mca"):
        print("llvm-mca is not installed, so the loops are not rated. LLVM's tools have it.", file=sys.stderr)
        return figures
    for tile, loop in loops.items():
        if tile.rows in (1, most_rows(M1, tile.storage)):
            products = [line for line in loop.splitlines() if _MULTIPLY_ADD.match(line)]
            peak_cycles = len(products) * _cycles_each(products[0])
            share = len(products) / len(_VECTOR_WORK.findall(loop))
            name = f"{_WEIGHTS[tile.storage]} weights, {tile.rows} row{'s' * (tile.rows > 1)}, estimated for an M1"
            detail = f"{share:.0%} of its vector arithmetic is multiply-adds"
            figures.append(Figure(name, 100 * peak_cycles / _cycles(loop), "% of peak", detail))
    return figures


def inner_loop(tile: Tile) -> str:
    """The body of its longest loop, in assembly."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    source, machine = ir.Module(), tile.processor.target_machine()
    source.triple = tile.processor.triple
    tile.define(source)
    optimize(module := llvm.parse_assembly(str(source)), machine)
    assembly = re.sub(r"^\t?(;.*)?\n", "", machine.emit_assembly(module), flags=re.MULTILINE)
    body: str = max((body for _, body in _LOOP.findall(assembly)), key=len)
    return body


def _cycles_each(multiply_add: str) -> float:
    sums = [re.sub(r"\tv\d+,.*", f"\tv{number}, v1, v0[0]", multiply_add) for number in range(2, 32)]
    return _cycles("\n".join(sums)) / len(sums)


def _cycles(loop: str) -> float:
    command = ["llvm-mca", f"-mtriple={M1.triple}", f"-mcpu={M1.name}", f"-iterations={_ITERATIONS}"]
    report = subprocess.run(command, input=loop, capture_output=True, text=True, check=True).stdout
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / _ITERATIONS
