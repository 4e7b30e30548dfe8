"""Three tasks, each in a job. Those jobs run this file again."""

import os
import sys
from pathlib import Path

import b2luigi


class Square(b2luigi.Task):
    number = b2luigi.IntParameter()

    def output(self):
        yield self.add_to_output("square")

    def run(self):
        assert os.environ["BATCH_SYSTEM"] == "HTCondor"
        Path(self.get_output_file_name("square")).write_text(str(self.number**2))


if __name__ == "__main__":
    here = os.environ.setdefault("SCENARIO_FOLDER", os.getcwd())
    b2luigi.set_setting("batch_system", "htcondor")
    b2luigi.set_setting("env", {"SCENARIO_FOLDER": here})
    b2luigi.set_setting("executable", [sys.executable])
    for name in ("result_dir", "log_dir", "task_file_dir"):
        b2luigi.set_setting(name, f"{here}/{name}")
    tasks = [Square(number=number) for number in range(3)]
    b2luigi.process(tasks, batch=True, workers=3)
    print("result:", *(Path(task.get_output_file_name("square")).read_text() for task in tasks))
