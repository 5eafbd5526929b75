"""The entry point. It starts the first worker before it imports the command's dependencies."""

import gc
import sys

from vqa_rmu.batch.process import GC_THRESHOLD, prestart_worker


def main() -> None:
    if sys.argv[1:2] == ["score"] and not {"-h", "--help", "--scheduler"} & set(sys.argv):
        prestart_worker()
    gc.set_threshold(GC_THRESHOLD)
    from vqa_rmu.cli.main import main as run_cli

    run_cli()


if __name__ == "__main__":
    main()
