"""The training targets and the paper's experiments: `python -m benchmarks.training [PART...]`.

Each is a `vqa-rmu eval` command, printed above its result.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from weights.recipe.data import TO_COMMON_SCALE, get_data_directory, read_ratings

CELLS = "--cell rmu,lstm,gru"
TABLE_2 = "qoe/live_netflix --test-contents 11-14 --recipe paper"
TABLE_1 = "--protocol variance --recipe paper --each-set --cell lstm,gru,rmu"
TABLE_1_CLIP_COUNTS = {"brisque,tlvqm": None, "vbliinds,friquee": 400}
PARTS = {
    "qoe": [
        f"qoe/live_netflix --test-contents 11-14 {CELLS}",
        *(f"qoe/{study} --protocol content" for study in ("live_nflx2", "live_stall2")),
    ],
    "tables": [
        f"rated-tables/{name}.csv --protocol splits --repeats 5" for name in TO_COMMON_SCALE
    ],
    "stills": ["rated-stills --protocol splits --repeats 5 --features brisque,tlvqm"],
    "table2": [
        TABLE_2,
        f"{TABLE_2} --minus input",
        f"{TABLE_2} --cell lstm",
        f"{TABLE_2} --cell gru",
    ],
}


def list_table_1_commands(directory):
    """Write the labels of the first clips of KoNViD-150k-B, in order of name, under `directory`."""
    rows = [
        f"{path.absolute()},{mos}\n" for path, mos in sorted(read_ratings("konvid_150k_b").items())
    ]
    commands = []
    for feature_sets, clip_count in TABLE_1_CLIP_COUNTS.items():
        (study := Path(directory, feature_sets)).mkdir()
        (study / "labels.csv").write_text("video,mos\n" + "".join(rows[:clip_count]))
        commands.append(f"{study} --features {feature_sets} {TABLE_1}")
    return commands


def run_eval_command(arguments):
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "vqa_rmu", "eval", *arguments.split()]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    table = subprocess.check_output(command, cwd=get_data_directory(), env=environment, text=True)
    return f"$ vqa-rmu eval {arguments}\n{table}({time.perf_counter() - start_time:.0f} s)\n"


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool, tempfile.TemporaryDirectory() as directory:
        commands = [
            command
            for part in sys.argv[1:] or [*PARTS, "table1"]
            for command in (list_table_1_commands(directory) if part == "table1" else PARTS[part])
        ]
        for result in pool.map(run_eval_command, commands):
            print(result, flush=True)
