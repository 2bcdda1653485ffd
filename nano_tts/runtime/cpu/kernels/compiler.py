"""Makes one object file of the kernels. Numba turns their Python into LLVM IR, and LLVM optimises it as a whole."""

import sys
from typing import Any

import llvmlite.binding as llvm
import numba

from nano_tts.runtime.cpu.kernels.work import work
from nano_tts.runtime.cpu.machine_code import ARGUMENTS, ENTRY, Processor, link


def optimized_module(machine: llvm.TargetMachine) -> llvm.ModuleRef:
    options: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
    compiled = numba.cfunc(numba.void(*[numba.int64] * ARGUMENTS), **options)(work)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    # With all else private, LLVM sees that nothing raises, and drops Numba's calls into Python.
    for value in (*module.functions, *module.global_variables):
        if value.name == compiled.native_name:
            value.name = ENTRY
        elif not value.is_declaration:
            value.linkage = "internal"
    optimize(module, machine)
    if needed := [function.name for function in module.functions if function.name.startswith(("numba_", "Py", "NRT"))]:
        raise RuntimeError(f"a kernel calls {needed[0]}, which is not there when it runs")
    return module


def optimize(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """In two rounds: the first inlines the helpers that could have raised."""
    for level in (1, 3):
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=level))
        passes.getModulePassManager().run(module, passes)


def main() -> None:
    machine = Processor.host().target_machine()
    code = machine.emit_object(optimized_module(machine))
    link(code)  # If this crashes, it does so here and not in the server.
    with open(sys.argv[1], "wb") as file:
        file.write(code)
