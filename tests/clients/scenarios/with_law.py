"""A workflow of three branches, of which one fails at first and is submitted again."""

import os
import subprocess
from pathlib import Path

TASKS = """
import os
import law

law.contrib.load("htcondor")
HERE = os.path.dirname(os.path.abspath(__file__))


class Squares(law.htcondor.HTCondorWorkflow, law.LocalWorkflow):
    def create_branch_map(self):
        return dict(enumerate(range(3)))

    def output(self):
        return law.LocalFileTarget(f"{HERE}/{self.branch}.square")

    def run(self):
        if self.branch == 1 and not os.path.exists(f"{HERE}/failed"):
            open(f"{HERE}/failed", "w").close()
            raise RuntimeError("the first try fails")
        self.output().dump(str(self.branch_data**2), formatter="text")

    def htcondor_output_directory(self):
        return law.LocalDirectoryTarget(f"{HERE}/condor")

    def htcondor_use_local_scheduler(self):
        return True

    def htcondor_job_config(self, config, job_num, branches):
        config.custom_content.append(("getenv", "true"))
        return config
"""

here = Path.cwd()
Path("squares.py").write_text(TASKS)
Path("law.cfg").write_text(f"[job]\njob_file_dir: {here}/job-files\n")
os.environ.update(LAW_HOME=f"{here}/.law", LAW_CONFIG_FILE=f"{here}/law.cfg")
os.environ["PYTHONPATH"] = f"{os.environ.get('PYTHONPATH', here)}:{here}"
options = ["--workflow", "htcondor", "--local-scheduler", "--poll-interval", "1s", "--retries", "1"]
subprocess.run(["law", "run", "squares.Squares", *options], check=True)
assert Path("failed").exists()
print("result:", *(Path(f"{branch}.square").read_text() for branch in range(3)))
