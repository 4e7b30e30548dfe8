"""A DAG file, and the files that are named after it."""

import dataclasses
import os
from pathlib import Path

from wmcore_lite.dags.errors import DagError
from wmcore_lite.dags.reading import read_dag
from wmcore_lite.dags.records import Dag
from wmcore_lite.shim.dagman.options import Options

_LAST_RESCUE_NUMBER = 100


@dataclasses.dataclass(frozen=True)
class DagFiles:
    """The names, as they appear in messages: relative if the DAG's is."""

    options: Options

    def named(self, ending: str) -> str:
        return f"{self.options.dag}.{ending}"

    @property
    def debug_log(self) -> str:
        if self.options.outfile_dir is None:
            return self.named("dagman.out")
        return f"{self.options.outfile_dir}/{os.path.basename(self.named('dagman.out'))}"

    @property
    def lock(self) -> str:
        return self.options.lock_file or self.named("lock")

    def rescue(self, number: int) -> str:
        return self.named(f"rescue{number:03}")

    def newest_rescue_number(self) -> int:
        """0 if there is no rescue file."""
        return max(self._rescue_numbers(), default=0)

    def next_rescue(self) -> str:
        return self.rescue(min(self.newest_rescue_number() + 1, _LAST_RESCUE_NUMBER))

    def chosen_rescue_number(self) -> int:
        """That of the rescue file from which the options resume, or 0."""
        if self.options.rescue_from > 0:
            return self.options.rescue_from
        if self.options.auto_rescue:
            return self.newest_rescue_number()
        return 0

    def retire_rescue_files(self, after: int) -> list[str]:
        """Rename the later ones, and return the lines that tell of it."""
        report = [f"Renaming rescue DAGs newer than number {after}"]
        for number in self._rescue_numbers():
            if number > after:
                os.replace(self.rescue(number), f"{self.rescue(number)}.old")
                report.append(f"Renaming {self.rescue(number)}")
        return report

    def _rescue_numbers(self) -> list[int]:
        return [number for number in range(1, _LAST_RESCUE_NUMBER + 1) if os.path.exists(self.rescue(number))]

    def read(self, rescue_number: int) -> Dag:
        rescue_file = None
        if rescue_number:
            rescue_file = self.rescue(rescue_number)
        dag = read_dag(self.options.dag, rescue_file)
        for node in dag.nodes.values():
            if self.options.use_dag_dir and node.directory is not None:
                problem = "DIR specification in node lines not allowed with -UseDagDir command-line argument"
                raise DagError(dag.file, node.line, problem)
        return dag


def replace_file(name: str, text: str) -> None:
    """A reader finds the old text or the new, and never a part."""
    draft = Path(f"{name}.tmp")
    draft.write_text(text, encoding="utf-8", errors="surrogateescape")
    draft.replace(name)
