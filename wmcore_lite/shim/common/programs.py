"""The `condor_*` programs that are simulated."""

# Each program's function. It is given the arguments, and returns the exit status.
PROGRAMS = {
    "condor_submit": "wmcore_lite.shim.tools.submit:main",
    "condor_q": "wmcore_lite.shim.tools.q:main",
    "condor_history": "wmcore_lite.shim.tools.history:main",
    "condor_rm": "wmcore_lite.shim.tools.act:remove",
    "condor_hold": "wmcore_lite.shim.tools.act:hold",
    "condor_release": "wmcore_lite.shim.tools.act:release",
    "condor_vacate_job": "wmcore_lite.shim.tools.act:vacate",
    "condor_prio": "wmcore_lite.shim.tools.prio:main",
    "condor_reschedule": "wmcore_lite.shim.tools.reschedule:main",
    "condor_config_val": "wmcore_lite.shim.tools.config_val:main",
    "condor_qedit": "wmcore_lite.shim.tools.qedit:main",
    "condor_status": "wmcore_lite.shim.tools.status:main",
    "condor_wait": "wmcore_lite.shim.tools.wait:main",
    "condor_version": "wmcore_lite.shim.tools.version:main",
    "condor_transfer_data": "wmcore_lite.shim.tools.transfer_data:main",
    "condor_submit_dag": "wmcore_lite.shim.dagman.submit_dag:main",
    "condor_dagman": "wmcore_lite.shim.dagman.program:main",
}
