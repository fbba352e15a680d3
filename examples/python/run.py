"""Moves a KV cache from prefill to decode, with a process for each tensor-parallel rank."""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefill-tp", type=int, choices=(1, 2, 4, 8), default=1)
    parser.add_argument("--decode-tp", type=int, choices=(1, 2, 4, 8), default=2)
    sizes = parser.parse_args()

    with ExitStack() as stack:

        def start(program: str, *arguments: object) -> subprocess.Popen[str]:
            command = [sys.executable, str(Path(__file__).with_name(program)), *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            return process

        prefills = [start("prefill.py", rank, sizes.prefill_tp, sizes.decode_tp) for rank in range(sizes.prefill_tp)]
        addresses = [f"127.0.0.1:{int(process.stdout.readline())}" for process in prefills if process.stdout]
        decodes = [start("decode.py", rank, sizes.decode_tp, *addresses) for rank in range(sizes.decode_tp)]
        for process in decodes + prefills:
            sys.stdout.writelines(process.stdout or ())
            if process.wait() != 0:
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
